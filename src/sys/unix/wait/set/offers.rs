//! A set's ready queue, as counters, timers and the reactor see it.

use rustix::io::Errno;

use crate::sys::unix::wait::queue::{Listener, Offer};
use crate::sys::{Sleeper, Wakeups, ready_queue};

pub(super) type ReadyQueue = ready_queue::ReadyQueue<Received>;

/// What offers have left for the set's current wait.
#[derive(Default)]
pub(super) struct Received {
    /// The entry whose signal was handed to the sleeper.
    taken: Option<usize>,
    /// Why the reactor failed while a task was waiting.
    failure: Option<Errno>,
}

/// A set accepts a count only while a wait sleeps on it. Accepting wakes that wait, so the set
/// never has two. At other times it leaves the count for other waiters, and only notes the entry.
impl Listener for ReadyQueue {
    fn offer(&self, slot: usize, offer: Offer, wakeups: &mut Wakeups) -> bool {
        let accepted = self.with(|contents| {
            let accepts = offer == Offer::Count && contents.sleeper.is_some();
            if accepts {
                contents.extra.taken = Some(slot);
            }
            if let Offer::Failure(error) = offer {
                let task = contents.sleeper.as_ref().filter(|sleeper| sleeper.is_task());
                contents.extra.failure = contents.extra.failure.or(task.map(|_| error));
            }
            contents.numbers.push(slot);
            wakeups.add(contents.sleeper.take());
            accepts
        });
        accepted == Some(true)
    }
}

impl ReadyQueue {
    /// For a timer that has moved. It wakes a blocked thread. A task is left asleep, because its
    /// alarm in the reactor moves with the timer.
    pub(super) fn post_for_thread(&self, slot: usize, wakeups: &mut Wakeups) {
        self.with(|contents| {
            contents.numbers.push(slot);
            wakeups.add(contents.sleeper.take_if(|sleeper| !sleeper.is_task()));
        });
    }

    pub(super) fn take_failure(&self) -> Result<(), Errno> {
        self.with(|contents| contents.extra.failure.take()).flatten().map_or(Ok(()), Err)
    }

    /// Returns the sleeper, and the slot whose count the set has accepted. It accepts no more.
    pub(super) fn stop_accepting(&self) -> (Option<Sleeper>, Option<usize>) {
        self.with(|contents| (contents.sleeper.take(), contents.extra.taken.take()))
            .unwrap_or_default()
    }

    /// Returns the sleeper, and forgets a failure that was about its wait.
    pub(super) fn end_wait(&self) -> Option<Sleeper> {
        self.with(|contents| (contents.sleeper.take(), contents.extra.failure.take()))?.0
    }
}
