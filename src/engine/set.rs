//! How a set's entries take turns.
//!
//! Each entry has a turn: when it was inserted or last served. Of the entries that the watcher has
//! found, the one with the lowest turn is served, and gets a new turn behind all the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Poll, Waker, ready};
use std::time::Duration;
use std::{io, mem};

use slab::Slab;

use crate::sys::contract::{
    AsTarget, Coverage, Finding, Findings, HeldObject, Object, Search, Slot, Turn, Watch,
};
use crate::sys::{Deadline, Held, Target, Watcher};

/// An entry that is always signaled is found without sleeping, and so can outrun the threads that
/// watch other entries. Up to this many entries, the set asks those threads each time.
const STRICTLY_FAIR_ENTRIES: usize = 256;

/// A bigger set asks once in so many waits for each further entry, which keeps the cost flat.
const ENTRIES_PER_SKIPPED_CHECK: usize = 8;

/// A wait at least this long has given the helpers of pipes and sockets time to set their
/// events, so its last look need not interrupt each of them.
const SETTLING_TIME: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Set {
    /// Ahead of `entries`, so that it lets go of them first.
    watcher: Watcher,
    entries: Slab<Entry>,
    /// The entries that have a finding. A removed entry's turn matches nothing.
    queue: BinaryHeap<Reverse<(Turn, Slot)>>,
    /// Empty between calls, and kept for its memory.
    found: Findings,
    last_turn: Turn,
    skipped_checks: usize,
}

// No caller's code runs while it is half changed.
impl UnwindSafe for Set {}
impl RefUnwindSafe for Set {}

struct Entry {
    held: Held,
    turn: Turn,
    finding: Option<Finding>,
}

impl Set {
    pub(crate) fn insert(&mut self, target: Target<'_>) -> io::Result<Slot> {
        let (held, slot, turn) = (target.hold()?, self.entries.vacant_key(), self.next_turn());
        let added = self.watcher.add(slot, turn, &held, &mut self.found);
        let slot = added.map(|()| self.entries.insert(Entry { held, turn, finding: None }));
        self.enqueue_found();
        slot
    }

    /// The error is about giving back: the entry is removed all the same.
    pub(crate) fn remove(&mut self, slot: Slot) -> io::Result<()> {
        self.watcher.remove(slot, &mut self.found);
        self.enqueue_found();
        let entry = self.entries.remove(slot);
        if self.queue.len() > 2 * self.entries.len() {
            self.queue.retain(|&Reverse((turn, slot))| is_current(&self.entries, turn, slot));
        }
        entry.give_back()
    }

    pub(crate) fn wait(&mut self, deadline: Deadline) -> io::Result<Option<Slot>> {
        let last_search = Self::last_search(deadline);
        let served = loop {
            if deadline.has_passed() {
                break self.serve_all_found(last_search);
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
        self.watcher.take_waker();
        let served = ready!(self.poll_served(waker));
        self.watcher.rest();
        Poll::Ready(served)
    }

    /// The last look of an async wait whose time has run out.
    pub(crate) fn time_out(&mut self, last_search: Search) -> io::Result<Option<Slot>> {
        self.watcher.take_waker();
        self.serve_all_found(last_search)
    }

    /// Ends the wait that `poll` left pending, and gives its waker.
    pub(crate) fn stop_polling(&mut self) -> Option<Waker> {
        self.watcher.rest();
        self.watcher.take_waker()
    }

    fn poll_served(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        loop {
            if let Some(slot) = self.serve_all_found(Search::Quick)? {
                return Poll::Ready(Ok(slot));
            }
            ready!(self.watcher.poll_ready(waker))?;
        }
    }

    /// `None` once a search has found nothing at all. A stale finding can hide a true one.
    fn serve_all_found(&mut self, search: Search) -> io::Result<Option<Slot>> {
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
        if matches!(coverage, Ok(Coverage::Partial)) && self.fairness_check_is_due() {
            self.watcher.catch_up(&mut self.found);
        }
        let just_seen = self.enqueue_found();
        // A refused thread must not cost the signal in hand. The next wait meets the error again.
        let Some(Reverse((turn, slot))) = self.queue.pop() else {
            return Ok(if coverage? == Coverage::TimedOut {
                Step::TimedOut
            } else {
                Step::Nothing
            });
        };
        if !is_current(&self.entries, turn, slot) {
            return Ok(Step::Again);
        }

        let entry = &mut self.entries[slot];
        let signaled = match entry.finding.take() {
            Some(Finding::Taken) => Ok(true),
            Some(Finding::Failed(error)) => Err(error),
            _ if just_seen == Some(turn) => Ok(true),
            _ => entry.held.as_target().confirm(),
        };
        // One that fails goes to the back too, so that it hides no other.
        if !matches!(signaled, Ok(false)) {
            self.entries[slot].turn = self.next_turn();
        }
        self.watcher.rewatch(slot, self.entries[slot].turn);
        Ok(if signaled? { Step::Served(slot) } else { Step::Again })
    }

    /// Gives the lowest turn among the entries that were just seen signaled. The others will be
    /// served later, and need confirming by then.
    fn enqueue_found(&mut self) -> Option<Turn> {
        let mut just_seen: Option<Turn> = None;
        for (slot, finding) in self.found.drain(..) {
            let entry = &mut self.entries[slot];
            if matches!(finding, Finding::Seen) && just_seen.is_none_or(|turn| entry.turn < turn) {
                just_seen = Some(entry.turn);
            }
            if entry.finding.replace(finding).is_none() {
                self.queue.push(Reverse((entry.turn, slot)));
            }
        }
        just_seen
    }

    fn fairness_check_is_due(&mut self) -> bool {
        let excess = self.entries.len().saturating_sub(STRICTLY_FAIR_ENTRIES);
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

fn is_current(entries: &Slab<Entry>, turn: Turn, slot: Slot) -> bool {
    entries.get(slot).is_some_and(|entry| entry.turn == turn)
}

impl Entry {
    fn give_back(self) -> io::Result<()> {
        if matches!(self.finding, Some(Finding::Taken)) { self.held.give_back() } else { Ok(()) }
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        self.watcher.take_waker();
        self.watcher.close(&mut self.found);
        self.enqueue_found();
        for (_, entry) in mem::take(&mut self.entries) {
            // Nobody is left to tell; the cases in which this fails are documented.
            let _ = entry.give_back();
        }
    }
}
