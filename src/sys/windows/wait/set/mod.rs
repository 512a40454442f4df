//! Watches a set's entries in groups of 64, each of which finds its signaled member with the
//! lowest turn.
//!
//! A blocking wait on a single group is one kernel wait on the calling thread. Otherwise each
//! quiet group is *armed*: it has a job in the pool. Only a wait arms groups, so a run of inserts or
//! removes disturbs a waiter once.

mod group;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{io, slice};

use self::group::{Ask, Group, Member, ReadyQueue};
use super::blocking::wait;
use super::object::{Filter, OwnedObject, Watched, unwatch_all, watch_all};
use super::pool::Sharing;
use crate::sys::contract::{Finding, Findings, Search, Slot, Turn, Watch};
use crate::sys::ready_queue::SlotList;
use crate::sys::windows::kernel::classify::Origin;
use crate::sys::windows::kernel::process_is_exiting;
use crate::sys::{Deadline, MAX_OBJECTS, Parker, Sleeper};

/// Small under loom, so that three entries reach a second group.
const GROUP_SIZE: usize = if cfg!(all(test, loom)) { 2 } else { MAX_OBJECTS };

/// An entry that is always signaled is found without sleeping, and so can outrun the waiters of the
/// other groups. Up to this many entries, the set then checks those groups each time.
const STRICTLY_FAIR_ENTRIES: usize = 256;

/// That costs a call for each group. So for every 8 entries beyond the limit, a set lets one more
/// wait go by before it checks again, which keeps the average cost flat.
const ENTRIES_PER_SKIPPED_CHECK: usize = 8;

/// A pipe or a socket shows that it is ready by an event, which is set a little later. The final
/// check of a wait this long trusts those events, rather than making a call for each entry.
const SETTLING_TIME: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Watcher {
    /// All but the last are full, so that there are no more threads than needed.
    groups: Vec<Group>,
    /// By slot.
    group_of: Vec<u32>,
    len: usize,
    skipped_checks: usize,
    /// Groups that may need a check or a job. It can also list those that are armed or have a
    /// finding.
    unwatched: SlotList,
    /// Entries that are watched only while a wait is pending, such as pipes that others use too.
    per_wait: BTreeMap<Slot, OwnedObject>,
    /// Those of them that are watched now, in the same order.
    watched_per_wait: Vec<OwnedObject>,
    ready_queue: Arc<ReadyQueue>,
    parker: Arc<Parker>,
}

impl Watch for Watcher {
    fn add(
        &mut self,
        slot: Slot,
        turn: Turn,
        owned: OwnedObject,
        found: &mut Findings,
    ) -> io::Result<()> {
        let alone = slice::from_ref(&owned);
        let mut is_found = false;
        if owned.filter().is_some_and(Filter::is_watched_per_wait) {
            self.unwatch_per_wait();
            self.per_wait.insert(slot, owned.clone());
        } else if owned.object().origin() == Origin::Foreign {
            // Only a wait shows that this handle can be waited for.
            is_found = wait(alone, Deadline::Now)?.is_some() && !owned.effect().takes_nothing();
            if is_found {
                found.push((slot, Ok(Finding::Taken)));
            }
        } else {
            watch_all(alone)?;
        }

        let number = self.len / GROUP_SIZE;
        if number == self.groups.len() {
            self.groups.push(Group::new(number, Arc::clone(&self.ready_queue)));
        }
        self.disarm(number, found);
        self.place(Member { slot, turn, is_found }, owned, number);
        self.len += 1;
        Ok(())
    }

    fn remove(&mut self, slot: Slot, found: &mut Findings) -> OwnedObject {
        let number = self.group_of[slot] as usize;
        let last = self.groups.len() - 1;
        // Recall the last group first, so that both waiters stop at the same time.
        self.groups[last].recall();
        self.disarm(number, found);
        let (_, owned) = self.groups[number].take(Some(slot));
        if number != last {
            self.disarm(last, found);
            let (filler, owned) = self.groups[last].take(None);
            self.place(filler, owned, number);
        }
        self.len -= 1;
        self.groups.truncate(self.len.div_ceil(GROUP_SIZE));
        match self.per_wait.remove(&slot) {
            Some(_) => self.unwatch_per_wait(),
            None => unwatch_all(slice::from_ref(&owned)),
        }
        owned
    }

    fn owned(&self, slot: Slot) -> &OwnedObject {
        self.groups[self.group_of[slot] as usize].owned(slot)
    }

    fn rewatch(&mut self, slot: Slot, turn: Turn) {
        let number = self.group_of[slot] as usize;
        let (_, owned) = self.groups[number].take(Some(slot));
        self.groups[number].add(Member { slot, turn, is_found: false }, owned);
        self.unwatched.push(number);
    }

    fn collect(&mut self, search: Search, found: &mut Findings) -> io::Result<()> {
        if process_is_exiting() {
            self.disarm_all(found);
        }
        let may_sleep_next = matches!(search, Search::Quick | Search::Sleep(_));
        if may_sleep_next {
            self.watch_per_wait(found)?;
        }
        let are_events_late = self.watched_per_wait.len() < self.per_wait.len()
            || matches!(search, Search::FinalCheck(timeout) if timeout < SETTLING_TIME);
        let ask = if are_events_late { Ask::Filters } else { Ask::Handles };
        if let (1, Search::Sleep(deadline)) = (self.groups.len(), search) {
            return self.wait_on_this_thread(deadline, found);
        }

        for number in self.ready_queue.take_numbers() {
            if let Some(group) = self.groups.get_mut(number).filter(|group| group.has_fired()) {
                group.disarm(may_sleep_next, found);
                self.unwatched.push(number);
            }
        }
        let found_here = self.check_unwatched(ask, found)?;
        if found.is_empty() && matches!(search, Search::FinalCheck(_)) {
            self.check_armed(ask, found)?;
            if found.is_empty() {
                // Leave the quiet groups without a job. A caller who polls with a zero timeout
                // would pay for starting each job now, and for stopping it in the next check.
                return Ok(());
            }
        }
        if self.groups.len() > 1 {
            if found_here && self.is_fairness_check_due() {
                self.check_armed(Ask::Handles, found)?;
            }
            self.arm_unwatched()?;
        }
        if let (true, Search::Sleep(deadline)) = (found.is_empty(), search) {
            if self.ready_queue.wake_on_post(self.parker.sleeper()) {
                self.parker.park(deadline);
                self.ready_queue.take_sleeper();
            }
        }
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        self.arm_unwatched()?;
        self.ready_queue.poll(waker).map(Ok)
    }

    fn end_wait(&mut self) -> Option<Sleeper> {
        let task = self.ready_queue.take_sleeper();
        self.unwatch_per_wait();
        task
    }

    fn stop_taking(&mut self, found: &mut Findings) {
        if matches!(&self.groups[..], [only] if only.is_armed() && !only.takes_nothing()) {
            self.disarm(0, found);
        }
    }

    fn close(&mut self, found: &mut Findings) {
        self.disarm_all(found);
        self.unwatch_per_wait();
        for owned in self.groups.iter().flat_map(Group::objects) {
            if !owned.filter().is_some_and(Filter::is_watched_per_wait) {
                unwatch_all(slice::from_ref(owned));
            }
        }
    }
}

impl Watcher {
    fn place(&mut self, member: Member, owned: OwnedObject, number: usize) {
        if member.slot >= self.group_of.len() {
            self.group_of.resize(member.slot + 1, 0);
        }
        self.group_of[member.slot] = number as u32;
        self.groups[number].add(member, owned);
    }

    fn watch_per_wait(&mut self, found: &mut Findings) -> io::Result<()> {
        for (&slot, owned) in self.per_wait.iter().skip(self.watched_per_wait.len()) {
            let watched = owned.filter().map(Filter::watch_briefly).transpose()?;
            self.watched_per_wait.push(owned.clone());
            if watched == Some(Watched::AskFilter) {
                let number: usize = self.group_of[slot] as usize;
                let group: &mut Group = &mut self.groups[number];
                group.disarm(false, found);
                self.unwatched.push(number);
                if group.needs_watching() {
                    group.wait(Deadline::Now, Ask::Filters, found)?;
                }
            }
        }
        Ok(())
    }

    fn unwatch_per_wait(&mut self) {
        unwatch_all(&self.watched_per_wait);
        self.watched_per_wait.clear();
    }

    fn is_fairness_check_due(&mut self) -> bool {
        let excess = self.len.saturating_sub(STRICTLY_FAIR_ENTRIES);
        let is_due = self.skipped_checks >= excess / ENTRIES_PER_SKIPPED_CHECK;
        self.skipped_checks = if is_due { 0 } else { self.skipped_checks + 1 };
        is_due
    }

    fn wait_on_this_thread(&mut self, until: Deadline, found: &mut Findings) -> io::Result<()> {
        self.unwatched.push(0);
        let group = &mut self.groups[0];
        group.disarm(true, found);
        if group.needs_watching() {
            group.wait(until, Ask::Handles, found)?;
        }
        Ok(())
    }

    /// Returns true if it found something. The quiet groups stay on the list.
    fn check_unwatched(&mut self, ask: Ask, found: &mut Findings) -> io::Result<bool> {
        let mut has_found = false;
        for _ in 0..self.unwatched.len() {
            let Some(number) = self.unwatched.pop() else { break };
            if let Some(group) = self.groups.get_mut(number).filter(|group| group.needs_watching())
            {
                self.unwatched.push(number);
                has_found |= group.wait(Deadline::Now, ask, found)?;
            }
        }
        Ok(has_found)
    }

    /// Collects the signals that waiters have not reported yet.
    fn check_armed(&mut self, ask: Ask, found: &mut Findings) -> io::Result<()> {
        let is_in_doubt = |group: &Group| group.is_armed() && !group.is_plainly_quiet(ask);
        let in_doubt: Vec<usize> =
            (0..self.groups.len()).filter(|&number| is_in_doubt(&self.groups[number])).collect();
        // Recall all before waiting for any, so that their waiters stop at the same time.
        for &number in &in_doubt {
            self.groups[number].recall();
        }
        for &number in &in_doubt {
            self.disarm(number, found);
        }
        for number in in_doubt {
            if self.groups[number].needs_watching() {
                self.groups[number].wait(Deadline::Now, ask, found)?;
            }
        }
        Ok(())
    }

    fn arm_unwatched(&mut self) -> io::Result<()> {
        // Once a set has several groups, a blocking wait relies on their jobs. A task's waker must
        // not delay those, so a full group shares no waiter.
        let sharing = if self.len < GROUP_SIZE { Sharing::WithTasks } else { Sharing::Never };
        while let Some(number) = self.unwatched.pop() {
            if let Some(group) = self.groups.get_mut(number).filter(|group| group.needs_watching())
            {
                group.arm(sharing).inspect_err(|_| self.unwatched.push(number))?;
            }
        }
        Ok(())
    }

    fn disarm(&mut self, number: usize, found: &mut Findings) {
        self.groups[number].disarm(false, found);
        self.unwatched.push(number);
    }

    fn disarm_all(&mut self, found: &mut Findings) {
        for group in &self.groups {
            group.recall();
        }
        for number in 0..self.groups.len() {
            self.disarm(number, found);
        }
    }
}
