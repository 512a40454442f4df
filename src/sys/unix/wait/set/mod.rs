//! Watches a set's entries: its counters by joining their queues, its timers in a schedule,
//! and its descriptors in a poller of its own.
//!
//! An async wait also has the reactor watch each timer and descriptor, only so as to be woken.
//! Handing it the poller's own descriptor would be simpler, but Linux lets at most 500 nested
//! pollers lead to one file.

mod descriptors;
mod offers;
mod timers;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use self::descriptors::Descriptors;
use self::offers::ReadyQueue;
use self::timers::Timers;
use super::object::OwnedObject;
use super::queue::{Listener, Ticket};
use super::reactor::Registration;
use crate::sys::contract::{AsObject, Finding, Findings, Search, Slot, Turn, Watch};
use crate::sys::ready_queue::SlotList;
use crate::sys::{Deadline, Parker, Sleeper};

#[derive(Default)]
pub(crate) struct Watcher {
    /// Declared before `entries`, so that these are dropped while their descriptors are open.
    registrations: HashMap<Slot, Registration>,
    /// Entries that have to be registered with the reactor before a task sleeps.
    unregistered: SlotList,
    /// By slot.
    entries: Vec<Option<Entry>>,
    /// Entries that the next search has to start watching.
    unwatched: SlotList,
    timers: Timers,
    descriptors: Descriptors,
    /// A final check has to ask their triggers, since they may not be set yet.
    late_events: BTreeSet<Slot>,
    /// How many entries can be signaled by a counter or a timer. With none, a sleep needs no
    /// notifier.
    in_memory: usize,
    ready_queue: Arc<ReadyQueue>,
    parker: Arc<Parker>,
}

struct Entry {
    owned: OwnedObject,
    /// Its place in its counter's queue.
    ticket: Option<Ticket>,
}

impl Entry {
    /// Returns true if it has had an offer, which may have been accepted.
    fn leave_queue(&mut self) -> bool {
        let queue = self.ticket.take().zip(self.owned.as_object().counter());
        queue.is_some_and(|(ticket, counter)| !counter.leave(ticket))
    }

    fn is_counter(&self) -> bool {
        matches!(self.owned, OwnedObject::Counter(_))
    }
}

impl Watch for Watcher {
    fn add(&mut self, slot: Slot, _: Turn, owned: OwnedObject, _: &mut Findings) -> io::Result<()> {
        if !matches!(owned, OwnedObject::Counter(_)) {
            self.descriptors.add(slot, owned.as_object())?;
            self.unregistered.push(slot);
        }
        if let OwnedObject::Timer(timer) = &owned {
            let ready_queue = Arc::clone(&self.ready_queue);
            let subscription =
                timer.subscribe(move |_, wakeups| ready_queue.post_for_thread(slot, wakeups));
            self.timers.add(slot, subscription);
        }
        self.in_memory += usize::from(!owned.as_object().is_only_a_descriptor());
        if matches!(owned, OwnedObject::LateEvent(_)) {
            self.late_events.insert(slot);
        }
        if slot == self.entries.len() {
            self.entries.push(None);
        }
        self.entries[slot] = Some(Entry { owned, ticket: None });
        self.unwatched.push(slot);
        Ok(())
    }

    fn remove(&mut self, slot: Slot, found: &mut Findings) -> OwnedObject {
        let mut entry = self.entries[slot].take().expect("the engine names only its entries");
        if entry.leave_queue() {
            self.collect_taken(found);
        }
        if !entry.is_counter() {
            self.registrations.remove(&slot);
            self.timers.remove(slot);
            self.descriptors.remove(slot, entry.owned.as_object());
            self.late_events.remove(&slot);
        }
        self.in_memory -= usize::from(!entry.owned.as_object().is_only_a_descriptor());
        entry.owned
    }

    fn owned(&self, slot: Slot) -> &OwnedObject {
        &self.entries[slot].as_ref().expect("the engine names only its entries").owned
    }

    fn rewatch(&mut self, slot: Slot, _: Turn) {
        self.unwatched.push(slot);
    }

    fn collect(&mut self, search: Search, found: &mut Findings) -> io::Result<()> {
        // Serving all that one search found before making the next keeps the cost flat. If the set
        // has been handed a count, report only that entry. Queued behind others, the count would be
        // kept from other waiters meanwhile.
        if search == Search::TopUp || self.in_memory > 0 && self.collect_taken(found) {
            return Ok(());
        }
        if let Search::FinalCheck(_) = search {
            found.extend(self.late_events.iter().map(|&slot| (slot, Ok(Finding::Hint))));
            self.descriptors.collect_late(found)?;
        }
        self.descriptors.collect_always_ready(found);
        if let (Search::Sleep(deadline), 0) = (search, self.in_memory) {
            if found.is_empty() && !self.descriptors.is_empty() {
                return self.descriptors.collect(deadline, found);
            }
        }
        self.watch_unwatched();
        self.collect_in_memory(found);
        match search {
            Search::Sleep(deadline) if found.is_empty() => self.sleep(deadline, found),
            _ => self.descriptors.collect(Deadline::Now, found),
        }
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        self.ready_queue.take_failure().map_err(io::Error::from)?;
        self.watch_unwatched();
        while let Some(slot) = self.unregistered.pop() {
            let Some(entry) = &self.entries[slot] else { continue };
            let listener: Arc<dyn Listener> = self.ready_queue.clone();
            let registered = Registration::for_object(entry.owned.as_object(), &listener, slot);
            let registration = registered.inspect_err(|_| self.unregistered.push(slot))?;
            if let Some(registration) = registration {
                self.registrations.insert(slot, registration);
            }
        }
        self.ready_queue.poll(waker).map(Ok)
    }

    fn end_wait(&mut self) -> Option<Sleeper> {
        self.ready_queue.end_wait()
    }

    fn stop_taking(&mut self, found: &mut Findings) {
        if self.in_memory > 0 {
            self.collect_taken(found);
        }
    }

    fn close(&mut self, found: &mut Findings) {
        for entry in self.entries.iter_mut().flatten() {
            entry.leave_queue();
        }
        self.collect_taken(found);
    }
}

impl Watcher {
    fn watch_unwatched(&mut self) {
        while let Some(slot) = self.unwatched.pop() {
            let Some(entry) = &mut self.entries[slot] else { continue };
            match entry.owned.as_object().counter() {
                Some(counter) if entry.ticket.is_none() => {
                    entry.ticket = Some(counter.join(self.ready_queue.clone(), slot).0);
                }
                Some(_) => {}
                None => self.timers.reschedule(slot),
            }
        }
    }

    /// Returns true if the set has been handed a count. It accepts none from now on, until it
    /// sleeps again.
    fn collect_taken(&mut self, found: &mut Findings) -> bool {
        let (_, Some(slot)) = self.ready_queue.stop_accepting() else { return false };
        if let Some(entry) = &mut self.entries[slot] {
            entry.ticket = None;
        }
        found.push((slot, Ok(Finding::Taken)));
        true
    }

    fn collect_in_memory(&mut self, found: &mut Findings) {
        for slot in self.ready_queue.take_numbers() {
            let Some(entry) = &mut self.entries[slot] else { continue };
            let queue = entry.ticket.zip(entry.owned.as_object().counter());
            if queue.is_some_and(|(ticket, counter)| counter.has_offered(ticket)) {
                entry.ticket = None;
                found.push((slot, Ok(Finding::Hint)));
            }
            if !entry.is_counter() {
                self.timers.reschedule(slot);
                // A registration is good for one offer, which this may have been. So renew it.
                self.registrations.remove(&slot);
                self.unregistered.push(slot);
            }
        }
        self.timers.collect(found);
    }

    fn sleep(&mut self, deadline: Deadline, found: &mut Findings) -> io::Result<()> {
        let sleeper = self.descriptors.sleeper()?.unwrap_or_else(|| self.parker.sleeper());
        let until = match self.ready_queue.wake_on_post(sleeper) {
            true => deadline.min(self.timers.next_due()),
            false => Deadline::Now,
        };
        let slept = self.descriptors.collect(until, found);
        if self.descriptors.is_empty() {
            self.parker.park(until);
        }
        if self.collect_taken(found) {
            // Report only that entry, as in `collect`. The next search finds the descriptors again.
            found.drain(..found.len() - 1);
        } else {
            self.collect_in_memory(found);
        }
        slept
    }
}
