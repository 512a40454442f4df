//! A set's ready queue, as its groups see it.

use crate::sys::{Sleeper, Wakeups, ready_queue};

pub(super) type ReadyQueue = ready_queue::ReadyQueue<()>;

impl ReadyQueue {
    pub(super) fn post(&self, number: usize, wakeups: &mut Wakeups) {
        self.with(|contents| {
            contents.numbers.push(number);
            wakeups.add(contents.sleeper.take());
        });
    }

    pub(super) fn take_sleeper(&self) -> Option<Sleeper> {
        self.with(|contents| contents.sleeper.take())?
    }
}
