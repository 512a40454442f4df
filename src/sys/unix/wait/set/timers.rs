//! A set's timers, in the order in which they are due.

use std::collections::{BTreeMap, BTreeSet};

use crate::sys::Deadline;
use crate::sys::contract::{Finding, Findings, Slot};
use crate::sys::unix::wait::timer::Subscription;

#[derive(Default)]
pub(super) struct Timers {
    /// With the time at which each was last scheduled.
    entries: BTreeMap<Slot, (Deadline, Subscription)>,
    schedule: BTreeSet<(Deadline, Slot)>,
}

impl Timers {
    pub(super) fn add(&mut self, slot: Slot, subscription: Subscription) {
        self.entries.insert(slot, (Deadline::Never, subscription));
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some((due, _)) = self.entries.remove(&slot) {
            self.schedule.remove(&(due, slot));
        }
    }

    pub(super) fn reschedule(&mut self, slot: Slot) {
        if let Some((due, subscription)) = self.entries.get_mut(&slot) {
            self.schedule.remove(&(*due, slot));
            *due = subscription.due();
            self.schedule.insert((*due, slot));
        }
    }

    pub(super) fn next_due(&self) -> Deadline {
        self.schedule.first().map_or(Deadline::Never, |&(due, _)| due)
    }

    /// Those that are due leave the schedule until `reschedule`.
    pub(super) fn collect(&mut self, found: &mut Findings) {
        while self.next_due().has_passed() {
            if let Some((_, slot)) = self.schedule.pop_first() {
                found.push((slot, Ok(Finding::Hint)));
            }
        }
    }
}
