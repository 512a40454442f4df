//! Watches a set's entries: its counters by standing in their lines, its timers in a schedule,
//! and its descriptors in a poller of its own.
//!
//! An async wait also has the reactor watch each timer and descriptor, only so as to be woken.
//! Handing it the poller's own descriptor would be simpler, but Linux lets at most 500 nested
//! pollers lead to one file.

mod descriptors;
mod mail;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use self::descriptors::Descriptors;
use super::handler::Handler;
use super::line::{Listener, Ticket};
use super::reactor::Registration;
use super::target::{Held, Target};
use super::timer::{Follower, Following};
use crate::sys::Deadline;
use crate::sys::contract::{
    AsTarget, Coverage, Finding, Findings, Search, SignalHandler, Slot, Turn, Watch,
};
use crate::sys::mailbox::Mailbox;
use crate::sys::parker::Parker;
use crate::sys::slot_list::SlotList;
use crate::sys::wakeups::Sleeper;

#[derive(Default)]
pub(crate) struct Watcher {
    /// By slot.
    entries: Vec<Option<Entry>>,
    /// Entries that the next search has to start watching.
    unwatched: SlotList,
    /// Entries that the reactor has to hear of before a task sleeps.
    unregistered: SlotList,
    schedule: BTreeSet<(Deadline, Slot)>,
    descriptors: Descriptors,
    mailbox: Arc<Mailbox>,
    parker: Arc<Parker>,
    latches: usize,
}

struct Entry {
    /// Ahead of `held`, which keeps the descriptor open until this has gone.
    registration: Option<Box<Registration>>,
    held: Held,
    state: State,
}

enum State {
    /// A counter that is out of line, or a descriptor that the poller has.
    Plain,
    InLine(Ticket),
    /// With its place in the schedule, if it is there.
    Timer(Deadline, #[allow(dead_code, reason = "it follows until it is dropped")] Following),
    /// A regular file or the like, which the poller refuses.
    AlwaysReady,
}

impl Watch for Watcher {
    fn add(&mut self, slot: Slot, _: Turn, held: &Held, _: &mut Findings) -> io::Result<()> {
        let state = match held.as_target() {
            Target::Timer(timer) => {
                let follower = Follower::Entry(Arc::clone(&self.mailbox), slot);
                State::Timer(Deadline::Never, timer.follow(follower))
            }
            target if self.descriptors.add(slot, target)? => State::Plain,
            _ => State::AlwaysReady,
        };
        if slot >= self.entries.len() {
            self.entries.resize_with(slot + 1, || None);
        }
        self.entries[slot] = Some(Entry { registration: None, held: held.clone(), state });
        self.latches += usize::from(matches!(held, Held::Latch(_)));
        self.unwatched.push(slot);
        if !matches!(held, Held::Counter(_)) {
            self.unregistered.push(slot);
        }
        Ok(())
    }

    fn remove(&mut self, slot: Slot, found: &mut Findings) {
        let Some(entry) = self.entries[slot].take() else { return };
        let target = entry.held.as_target();
        match (&entry.state, target.counter()) {
            (&State::InLine(ticket), Some(counter)) => counter.leave(ticket),
            (&State::Timer(due, _), _) => _ = self.schedule.remove(&(due, slot)),
            _ => {}
        }
        self.descriptors.remove(slot, target);
        self.latches -= usize::from(matches!(entry.held, Held::Latch(_)));
        self.collect_taken(found);
    }

    fn rewatch(&mut self, slot: Slot, _: Turn) {
        self.unwatched.push(slot);
    }

    fn collect(&mut self, search: Search, found: &mut Findings) -> io::Result<Coverage> {
        // Serving all that one search found before making the next keeps the cost flat.
        if search == Search::TopUp {
            return Ok(Coverage::Whole);
        }
        if self.latches > 0 && matches!(search, Search::Exact | Search::Settled) {
            Handler::deliver_pending();
        }
        self.watch_unwatched(found);
        self.collect_in_memory(found);
        match search {
            Search::Sleep(deadline) if found.is_empty() => self.sleep(deadline, found)?,
            _ => self.descriptors.collect(Deadline::Now, found)?,
        }
        Ok(Coverage::Whole)
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        let listener: Arc<dyn Listener> = self.mailbox.clone();
        while let Some(slot) = self.unregistered.pop() {
            let Some(entry) = &mut self.entries[slot] else { continue };
            let registered = Registration::for_target(entry.held.as_target(), &listener, slot);
            let registration = registered.inspect_err(|_| self.unregistered.push(slot))?;
            entry.registration = registration.map(Box::new);
        }
        if self.mailbox.wake_on_post(Sleeper::Task(waker.clone())) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }

    fn take_waker(&mut self) -> Option<Waker> {
        self.mailbox.take_reader()
    }

    fn close(&mut self, found: &mut Findings) {
        for entry in self.entries.drain(..).flatten() {
            if let (State::InLine(ticket), Some(counter)) =
                (&entry.state, entry.held.as_target().counter())
            {
                counter.leave(*ticket);
            }
        }
        self.collect_taken(found);
    }
}

impl Watcher {
    fn watch_unwatched(&mut self, found: &mut Findings) {
        while let Some(slot) = self.unwatched.pop() {
            let Some(entry) = &mut self.entries[slot] else { continue };
            match (&entry.state, entry.held.as_target().counter()) {
                (State::Plain, Some(counter)) => {
                    entry.state = State::InLine(counter.join(self.mailbox.clone(), slot));
                }
                (State::Timer(..), _) => self.reschedule(slot),
                (State::AlwaysReady, _) => found.push((slot, Finding::Seen)),
                _ => {}
            }
        }
    }

    fn reschedule(&mut self, slot: Slot) {
        if let Some(Entry { state: State::Timer(due, _), held: Held::Timer(timer), .. }) =
            &mut self.entries[slot]
        {
            self.schedule.remove(&(*due, slot));
            *due = timer.due();
            self.schedule.insert((*due, slot));
        }
    }

    /// True if the set has been handed a count.
    fn collect_taken(&mut self, found: &mut Findings) -> bool {
        let Some(slot) = self.mailbox.take_taken() else { return false };
        if let Some(Some(entry)) = self.entries.get_mut(slot) {
            entry.state = State::Plain;
        }
        found.push((slot, Finding::Taken));
        true
    }

    fn collect_in_memory(&mut self, found: &mut Findings) {
        self.collect_taken(found);
        while let Some(slot) = self.mailbox.pop() {
            let Some(entry) = &mut self.entries[slot] else { continue };
            // The reactor offers only once, and this mail may be that offer.
            if entry.registration.take().is_some() {
                self.unregistered.push(slot);
            }
            match (&entry.state, entry.held.as_target().counter()) {
                (&State::InLine(ticket), Some(counter)) if counter.has_offered(ticket) => {
                    entry.state = State::Plain;
                    found.push((slot, Finding::Hint));
                }
                (State::Timer(..), _) => self.reschedule(slot),
                _ => {}
            }
        }
        while let Some(&(_, slot)) = self.schedule.first().filter(|(due, _)| due.has_passed()) {
            self.schedule.pop_first();
            found.push((slot, Finding::Hint));
        }
    }

    fn sleep(&mut self, deadline: Deadline, found: &mut Findings) -> io::Result<()> {
        let until = self.schedule.first().map_or(deadline, |&(due, _)| due.min(deadline));
        let reader = self.descriptors.sleeper()?.unwrap_or_else(|| self.parker.sleeper());
        let until = if self.mailbox.wake_on_post(reader) { until } else { Deadline::Now };
        let slept = self.descriptors.collect(until, found);
        if self.descriptors.is_empty() {
            self.parker.park(until);
        }
        self.mailbox.take_reader();
        if self.collect_taken(found) {
            // A count goes out alone, or the set would hold it while it served the others. Those
            // are still there for the next search.
            found.drain(..found.len() - 1);
        } else {
            self.collect_in_memory(found);
        }
        slept
    }
}
