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

#[derive(Default)]
pub(crate) struct Set {
    watcher: Watcher,
    /// By slot.
    turns: Slab<Turn>,
    /// The findings that have not been dealt with, by their entries' turns.
    queue: BTreeMap<Turn, (Slot, Finding)>,
    /// Empty between calls, and kept for its memory.
    found: Findings,
    last_turn: Turn,
    skipped_checks: usize,
    /// `poll` has left a task pending.
    is_polled: bool,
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
            Some((_, Finding::Taken)) => held.give_back(),
            _ => Ok(()),
        }
    }

    pub(crate) fn wait(&mut self, deadline: Deadline) -> io::Result<Option<Slot>> {
        let last_search = Self::last_search(deadline);
        let served = loop {
            if deadline.has_passed() {
                break self.serve_without_sleeping(last_search);
            }
            match self.search_and_serve(Search::Sleep(deadline)) {
                Ok(Step::Again | Step::Nothing) => {}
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
        self.take_waker();
        self.serve_without_sleeping(last_search)
    }

    /// Undoes the wait that has just served this entry.
    pub(crate) fn give_back(&self, slot: Slot) -> io::Result<()> {
        self.watcher.held(slot).give_back()
    }

    /// Ends the wait that `poll` left pending, and gives its waker.
    #[inline]
    pub(crate) fn stop_polling(&mut self) -> Option<Sleeper> {
        self.watcher.rest();
        self.take_waker()
    }

    #[inline]
    fn take_waker(&mut self) -> Option<Sleeper> {
        mem::take(&mut self.is_polled).then(|| self.watcher.take_waker())?
    }

    fn poll_served(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        loop {
            if let Some(slot) = self.serve_without_sleeping(Search::Quick)? {
                return Poll::Ready(Ok(slot));
            }
            ready!(self.watcher.poll_ready(waker))?;
        }
    }

    /// Searches again after each stale finding, which may have hidden a true one in its group.
    fn serve_without_sleeping(&mut self, search: Search) -> io::Result<Option<Slot>> {
        loop {
            match self.search_and_serve(search)? {
                Step::Served(slot) => return Ok(Some(slot)),
                Step::Again => {}
                Step::Nothing | Step::TimedOut => return Ok(None),
            }
        }
    }

    fn search_and_serve(&mut self, search: Search) -> io::Result<Step> {
        let search = if self.queue.is_empty() { search } else { Search::TopUp };
        let coverage = self.watcher.collect(search, &mut self.found);
        let found_without_sleeping = matches!(coverage, Ok(Coverage::Partial));
        if found_without_sleeping && self.fairness_check_is_due() {
            self.watcher.catch_up(&mut self.found);
        }
        let just_seen = self.enqueue_found();
        // A finding is served even if the search then failed. The next wait meets the error again.
        let Some((turn, (slot, finding))) = self.queue.pop_first() else {
            return Ok(if coverage? == Coverage::TimedOut {
                Step::TimedOut
            } else {
                Step::Nothing
            });
        };
        // Signals that come at once, twice running or in a crowd are likely to go on coming.
        let is_busy = found_without_sleeping || turn == self.last_turn || !self.queue.is_empty();
        let signaled = match finding {
            Finding::Taken => Ok(true),
            Finding::Failed(error) => Err(error),
            Finding::Seen if just_seen == Some(turn) => Ok(true),
            Finding::Seen | Finding::Hint => self.watcher.held(slot).as_target().confirm(),
        };
        // One that fails goes to the back too, so that it hides no other.
        if !matches!(signaled, Ok(false)) {
            self.turns[slot] = self.next_turn();
        }
        let is_strict = self.turns.len() <= STRICTLY_FAIR_ENTRIES;
        let may_defer = !is_strict && !is_busy && matches!(signaled, Ok(true));
        self.watcher.rewatch(slot, self.turns[slot], may_defer);
        Ok(if signaled? { Step::Served(slot) } else { Step::Again })
    }

    /// Moves the new findings to the queue, and gives the lowest turn among those that are `Seen`.
    /// Only that one can be served at once. The others will need confirming by their turn.
    #[inline]
    fn enqueue_found(&mut self) -> Option<Turn> {
        let mut just_seen: Option<Turn> = None;
        while let Some((slot, finding)) = self.found.pop() {
            let turn = self.turns[slot];
            if matches!(finding, Finding::Seen) && just_seen.is_none_or(|lowest| turn < lowest) {
                just_seen = Some(turn);
            }
            self.queue.insert(turn, (slot, finding));
        }
        just_seen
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
    /// The finding was stale.
    Again,
    Nothing,
    TimedOut,
}

impl Drop for Set {
    fn drop(&mut self) {
        self.take_waker();
        self.watcher.close(&mut self.found);
        self.enqueue_found();
        for (slot, finding) in self.queue.values() {
            if matches!(finding, Finding::Taken) {
                // Nobody is left to tell; the cases in which this fails are documented.
                let _ = self.watcher.held(*slot).give_back();
            }
        }
    }
}
