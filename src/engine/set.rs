//! How a set's entries take turns.
//!
//! Each entry has a turn: when it was inserted or last served. Of the entries that the watcher has
//! found, the one with the lowest turn is served, and gets a new turn behind all the others.

use std::collections::BTreeMap;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Poll, Waker, ready};

use slab::Slab;

use super::AsyncWait;
use crate::sys::contract::{
    AsObject, Finding, Findings, GiveBack, Object, Search, Slot, Turn, Watch,
};
use crate::sys::{BorrowedObject, Deadline, OwnedObject, Sleeper, Watcher};

/// Other waiters can take each signal just before the set confirms it. After this many searches a
/// poll returns `Pending` and has its task woken again, so that it cannot block the executor.
const SEARCHES_IN_ONE_POLL: usize = 4;

#[derive(Default)]
pub(crate) struct Set {
    watcher: Watcher,
    /// By slot.
    turns: Slab<Turn>,
    /// The findings that have not been dealt with, by their entries' turns.
    queue: BTreeMap<Turn, Queued>,
    /// Counts the calls of `serve`.
    serve_number: u64,
    /// Empty between calls, and kept for its memory.
    found: Findings,
    last_turn: Turn,
    /// A task whose poll has given up on searching, and the alarm that is to wake it.
    retry: Option<(Sleeper, AsyncWait)>,
}

struct Queued {
    slot: Slot,
    finding: io::Result<Finding>,
    serve_number: u64,
}

// A panic cannot leave it half changed, since none of the caller's code runs during a change.
impl UnwindSafe for Set {}
impl RefUnwindSafe for Set {}

impl Set {
    pub(crate) fn len(&self) -> usize {
        self.turns.len()
    }

    pub(crate) fn insert(&mut self, object: BorrowedObject<'_>) -> io::Result<Slot> {
        let owned: OwnedObject = object.to_owned_object()?;
        let turn: Turn = self.next_turn();
        let added = self.watcher.add(self.turns.vacant_key(), turn, owned, &mut self.found);
        let slot = added.map(|()| self.turns.insert(turn));
        self.enqueue_found();
        slot
    }

    /// It fails only if a signal cannot be given back. The entry is still removed.
    pub(crate) fn remove(&mut self, slot: Slot) -> io::Result<()> {
        let owned = self.watcher.remove(slot, &mut self.found);
        self.enqueue_found();
        match self.queue.remove(&self.turns.remove(slot)) {
            Some(Queued { finding: Ok(Finding::Taken), .. }) => owned.give_back(),
            _ => Ok(()),
        }
    }

    pub(crate) fn wait(&mut self, deadline: Deadline) -> io::Result<Option<Slot>> {
        let timeout = deadline.remaining().unwrap_or_default();
        let served = loop {
            if deadline.has_passed() {
                break self.serve(Search::FinalCheck(timeout));
            }
            match self.serve(Search::Sleep(deadline)) {
                Ok(None) => {}
                served => break served,
            }
        };
        self.end_wait();
        served
    }

    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        self.retry = None;
        let served = ready!(self.poll_served(waker));
        self.end_wait();
        Poll::Ready(served)
    }

    /// Undoes the wait that has just served this entry.
    pub(crate) fn give_back(&self, slot: Slot) -> io::Result<()> {
        self.watcher.owned(slot).give_back()
    }

    /// Returns the task that `poll` left pending, if there is one.
    pub(crate) fn end_wait(&mut self) -> Option<Sleeper> {
        self.watcher.end_wait().or(self.retry.take().map(|(task, _)| task))
    }

    /// Ends a future's wait. A signal that the watcher has taken for it goes back to its object. One
    /// that cannot go back stays for the next wait.
    pub(crate) fn cancel_wait(&mut self) {
        self.end_wait();
        self.watcher.stop_taking(&mut self.found);
        self.found.retain(|(slot, finding)| {
            let owned = self.watcher.owned(*slot);
            let is_back = matches!(finding, Ok(Finding::Taken))
                && owned.has_undo()
                && owned.give_back().is_ok();
            if is_back {
                self.watcher.rewatch(*slot, self.turns[*slot]);
            }
            !is_back
        });
        self.enqueue_found();
    }

    fn poll_served(&mut self, waker: &Waker) -> Poll<io::Result<Slot>> {
        for _ in 0..SEARCHES_IN_ONE_POLL {
            if let Some(slot) = self.serve(Search::Quick)? {
                return Poll::Ready(Ok(slot));
            }
            ready!(self.watcher.poll_ready(waker))?;
        }
        // Waking the task from here would run its waker inside its own poll.
        let mut alarm = AsyncWait::default();
        let nothing: [BorrowedObject<'_>; 0] = [];
        let task = Sleeper::task(waker);
        // `start` is never ready for an empty list, so the wake comes from a background thread.
        let _ = alarm.start(&nothing, Deadline::Now, waker)?;
        self.retry = Some((task, alarm));
        Poll::Pending
    }

    /// Works through the findings that are left, and then through those of one search. It makes no
    /// second search: if other waiters kept taking the signals first, it would never return.
    pub(crate) fn serve(&mut self, search: Search) -> io::Result<Option<Slot>> {
        self.serve_number += 1;
        let mut search = Some(search);
        while let Some(how) =
            if self.queue.is_empty() { search.take() } else { Some(Search::TopUp) }
        {
            let searched = self.watcher.collect(how, &mut self.found);
            self.enqueue_found();
            // A finding is served even if the search then failed. The next wait reports the error.
            if let Some(slot) = self.serve_first()? {
                return Ok(Some(slot));
            }
            searched?;
        }
        Ok(None)
    }

    /// `None` if there is no finding, or the first is stale.
    fn serve_first(&mut self) -> io::Result<Option<Slot>> {
        let Some((_, Queued { slot, finding, serve_number })) = self.queue.pop_first() else {
            return Ok(None);
        };
        let signaled = finding.and_then(|finding| match finding {
            Finding::Taken => Ok(true),
            Finding::Seen if serve_number == self.serve_number => Ok(true),
            Finding::Seen | Finding::Hint => self.watcher.owned(slot).as_object().confirm(),
        });
        // An entry that fails goes to the back too, or its error would keep the others from being
        // served.
        if !matches!(signaled, Ok(false)) {
            self.turns[slot] = self.next_turn();
        }
        self.watcher.rewatch(slot, self.turns[slot]);
        Ok(signaled?.then_some(slot))
    }

    fn enqueue_found(&mut self) {
        for (slot, finding) in self.found.drain(..) {
            self.queue.insert(
                self.turns[slot],
                Queued { slot, finding, serve_number: self.serve_number },
            );
        }
    }

    fn next_turn(&mut self) -> Turn {
        self.last_turn += 1;
        self.last_turn
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        self.watcher.close(&mut self.found);
        self.enqueue_found();
        for Queued { slot, finding, .. } in self.queue.values() {
            if matches!(finding, Ok(Finding::Taken)) {
                // A drop cannot report an error. "Giving back" in `docs/promises.md` lists the
                // cases.
                let _ = self.watcher.owned(*slot).give_back();
            }
        }
    }
}
