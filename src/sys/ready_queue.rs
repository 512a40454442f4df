//! Where other threads tell a set which of its parts to look at.

use std::task::{Poll, Waker};

use super::slot_list::SlotList;
use super::sync::{Mutex, lock_if_alive};
use super::wakeups::Sleeper;

/// It holds the numbers of entries on Unix, and of groups on Windows. A number is only a hint: by
/// the time it is read, it may name something else, or nothing.
#[derive(Default)]
pub(crate) struct ReadyQueue(Mutex<Contents>);

#[derive(Default)]
pub(super) struct Contents {
    pub(super) numbers: SlotList,
    pub(super) sleeper: Option<Sleeper>,
    /// The entry whose signal was handed to the sleeper.
    #[cfg(unix)]
    pub(super) taken: Option<usize>,
    /// Why the reactor failed while a task was waiting.
    #[cfg(unix)]
    pub(super) failure: Option<rustix::io::Errno>,
}

impl ReadyQueue {
    /// `None` only in a process that is exiting, where no news comes any more.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Contents) -> T) -> Option<T> {
        lock_if_alive(&self.0).ok().map(|mut contents| act(&mut contents))
    }

    #[cfg(windows)]
    pub(crate) fn post(&self, number: usize, wakeups: &mut super::Wakeups) {
        self.with(|contents| {
            contents.numbers.push(number);
            wakeups.add(contents.sleeper.take());
        });
    }

    /// Those that are there now. Busy peers could keep later ones coming for ever.
    pub(crate) fn take_numbers(&self) -> Vec<usize> {
        self.with(|contents| std::iter::from_fn(|| contents.numbers.pop()).collect())
            .unwrap_or_default()
    }

    /// Has the next post wake `sleeper`. False if there is news already, so it must not sleep.
    pub(crate) fn wake_on_post(&self, sleeper: Sleeper) -> bool {
        // Declared out here, so that whichever waker it ends up with is dropped after the lock.
        let mut spare = Some(sleeper);
        let is_empty = self.with(|contents| {
            let is_empty = contents.numbers.len() == 0;
            if is_empty {
                std::mem::swap(&mut contents.sleeper, &mut spare);
            }
            is_empty
        });
        is_empty.unwrap_or(true)
    }

    /// The same for a task.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        if self.wake_on_post(Sleeper::task(waker)) { Poll::Pending } else { Poll::Ready(()) }
    }

    #[cfg(windows)]
    pub(crate) fn take_sleeper(&self) -> Option<Sleeper> {
        self.with(|contents| contents.sleeper.take())?
    }
}
