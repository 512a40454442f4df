//! How a set's entries take turns.
//!
//! Each entry has a turn: when it was inserted or last served. Of the entries that the watcher has
//! found, the one with the lowest turn is served, and gets a new turn behind all the others.

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Poll, Waker, ready};
use std::time::Duration;
use std::{io, mem};

use slab::Slab;

use super::AsyncWait;
use crate::sys::contract::{
    AsTarget, Coverage, Finding, Findings, HeldObject, Object, Search, Slot, Turn, Watch,
};
use crate::sys::{Deadline, Sleeper, Target, Watcher};

/// An entry that is always signaled is found without sleeping, and so can outrun the threads that
/// watch other entries. Up to this many entries, the set asks those threads each time.
const STRICTLY_FAIR_ENTRIES: usize = 256;

/// Asking costs a call for each 64 entries. So for every 8 entries beyond that limit, a set lets
/// one more wait go by before it asks again, which keeps the average cost flat.
const ENTRIES_PER_SKIPPED_CHECK: usize = 8;

/// On Windows a pipe or a socket shows that it is ready by an event, which is set a little later.
/// A wait at least this long trusts those events, rather than making a call for each entry.
const SETTLING_TIME: Duration = Duration::from_millis(5);

/// Busy peers can take each signal before the set confirms it. A poll must return all the same.
const SEARCHES_IN_ONE_POLL: usize = 4;

#[derive(Default)]
pub(crate) struct Set {
    watcher: Watcher,
    /// By slot.
    turns: Slab<Turn>,
    /// The findings that have not been dealt with, by their entries' turns.
    queue: BTreeMap<Turn, Queued>,
    /// Counts the calls of `serve`.
    round: u64,
    /// Empty between calls, and kept for its memory.
    found: Findings,
    last_turn: Turn,
    skipped_checks: usize,
    /// `poll` has left a task pending.
    is_polled: bool,
    /// Wakes a task whose poll has given up on searching.
    retry: AsyncWait,
}

struct Queued {
    slot: Slot,
    finding: Finding,
    round: u64,
}

// No caller's code runs while it is half changed.
impl UnwindSafe for Set {}
impl RefUnwindSafe for Set {}

impl Set {
    pub(crate) fn len(&self) -> usize {
        self.turns.len()
    }

    pub(crate) fn insert(&mut self, target: Target<'_>) -> io::Result<Slot> {
        let (held, turn) = (target.hold()?, self.next_turn());
        let added = self.watcher.add(self.turns.vacant_key(), turn, held, &mut self.found);
        let slot = added.map(|()| self.turns.insert(turn));
        self.enqueue_found();
        slot
    }

    /// The error is about giving back: the entry is removed all the same.
    pub(crate) fn remove(&mut self, slot: Slot) -> io::Result<()> {
        let held = self.watcher.remove(slot, &mut self.found);
        self.enqueue_found();
        match self.queue.remove(&self.turns.remove(slot)) {
            Some(Queued { finding: Finding::Taken, .. }) => held.give_back(),
            _ => Ok(()),
        }
    }

    pub(crate) fn wait(&mut self, deadline: Deadline) -> io::Result<Option<Slot>> {
        let last_search = Self::last_search(deadline);
        let served = loop {
            if deadline.has_passed() {
                break self.serve(last_search).map(Step::served);
            }
            match self.serve(Search::Sleep(deadline)) {
                Ok(Step::Nothing) => {}
                Ok(Step::Served(slot)) => break Ok(Some(slot)),
                Ok(Step::TimedOut) => break Ok(None),
                Err(error) => break Err(error),
            }
        };
        self.watcher.rest();
        served
    }

    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        self.take_waker();
        let served = self.poll_served(waker);
        self.is_polled = served.is_pending();
        if served.is_ready() {
            self.watcher.rest();
        }
        served
    }

    /// The last look of an async wait whose time has run out.
    pub(crate) fn time_out(&mut self, last_search: Search) -> io::Result<Option<Slot>> {
        self.serve(last_search).map(Step::served)
    }

    /// Undoes the wait that has just served this entry.
    pub(crate) fn give_back(&self, slot: Slot) -> io::Result<()> {
        self.watcher.held(slot).give_back()
    }

    /// Ends the wait that `poll` left pending, and gives its waker.
    pub(crate) fn stop_polling(&mut self) -> Option<Sleeper> {
        let task = self.take_waker();
        self.watcher.rest();
        task
    }

    fn take_waker(&mut self) -> Option<Sleeper> {
        self.retry = AsyncWait::default();
        mem::take(&mut self.is_polled).then(|| self.watcher.take_waker())?
    }

    fn poll_served(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        for _ in 0..SEARCHES_IN_ONE_POLL {
            if let Step::Served(slot) = self.serve(Search::Quick)? {
                return Poll::Ready(Ok(slot));
            }
            ready!(self.watcher.poll_ready(waker))?;
        }
        // Waking the task from here would run its waker inside its own poll.
        let nothing: [Target<'_>; 0] = [];
        let _ = self.retry.start(&nothing, Deadline::Now, waker)?; // Only a signal ends it at once.
        Poll::Pending
    }

    /// Works through the findings that are left, and then through those of one search. Searching
    /// on would let busy peers keep it going for ever.
    fn serve(&mut self, search: Search) -> io::Result<Step> {
        self.round += 1;
        let mut search = Some(search);
        while let Some(how) =
            if self.queue.is_empty() { search.take() } else { Some(Search::TopUp) }
        {
            let coverage = self.watcher.collect(how, &mut self.found);
            let found_without_sleeping = matches!(coverage, Ok(Coverage::Partial));
            if found_without_sleeping && self.fairness_check_is_due() {
                self.watcher.catch_up(&mut self.found);
            }
            self.enqueue_found();
            // A finding is served even if the search then failed. The next wait meets the error.
            if let Some(slot) = self.serve_first(found_without_sleeping)? {
                return Ok(Step::Served(slot));
            }
            if coverage? == Coverage::TimedOut {
                return Ok(Step::TimedOut);
            }
        }
        Ok(Step::Nothing)
    }

    /// `None` if there is no finding, or the first is stale.
    fn serve_first(&mut self, found_without_sleeping: bool) -> io::Result<Option<Slot>> {
        let Some((turn, Queued { slot, finding, round })) = self.queue.pop_first() else {
            return Ok(None);
        };
        // Signals that come at once, twice running or in a crowd are likely to go on coming.
        let is_busy = found_without_sleeping || turn == self.last_turn || !self.queue.is_empty();
        let signaled = match finding {
            Finding::Taken => Ok(true),
            Finding::Failed(error) => Err(error),
            Finding::Seen if round == self.round => Ok(true),
            Finding::Seen | Finding::Hint => self.watcher.held(slot).as_target().confirm(),
        };
        // One that fails goes to the back too, so that it hides no other.
        if !matches!(signaled, Ok(false)) {
            self.turns[slot] = self.next_turn();
        }
        let is_strict = self.turns.len() <= STRICTLY_FAIR_ENTRIES;
        let may_defer = !is_strict && !is_busy && matches!(signaled, Ok(true));
        self.watcher.rewatch(slot, self.turns[slot], may_defer);
        Ok(signaled?.then_some(slot))
    }

    fn enqueue_found(&mut self) {
        for (slot, finding) in self.found.drain(..) {
            self.queue.insert(self.turns[slot], Queued { slot, finding, round: self.round });
        }
    }

    fn fairness_check_is_due(&mut self) -> bool {
        let excess = self.turns.len().saturating_sub(STRICTLY_FAIR_ENTRIES);
        let is_due = self.skipped_checks >= excess / ENTRIES_PER_SKIPPED_CHECK;
        self.skipped_checks = if is_due { 0 } else { self.skipped_checks + 1 };
        is_due
    }

    fn next_turn(&mut self) -> Turn {
        self.last_turn += 1;
        self.last_turn
    }

    /// How a wait that begins now is to make its last look.
    pub(crate) fn last_search(deadline: Deadline) -> Search {
        let is_long = deadline.remaining().is_none_or(|left| left >= SETTLING_TIME);
        if is_long { Search::Settled } else { Search::Exact }
    }
}

enum Step {
    Served(Slot),
    Nothing,
    TimedOut,
}

impl Step {
    fn served(self) -> Option<Slot> {
        if let Self::Served(slot) = self { Some(slot) } else { None }
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        self.watcher.close(&mut self.found);
        self.enqueue_found();
        for Queued { slot, finding, .. } in self.queue.values() {
            if matches!(finding, Finding::Taken) {
                // Nobody is left to tell; the cases in which this fails are documented.
                let _ = self.watcher.held(*slot).give_back();
            }
        }
    }
}
