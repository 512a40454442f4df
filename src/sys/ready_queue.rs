//! Where other threads tell a set which of its parts to check.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use super::sync::{Mutex, lock_if_alive};
use super::wakeups::Sleeper;

/// It holds the numbers of entries on Unix, and of groups on Windows. A number is only a hint: by
/// the time it is read, it may name something else, or nothing.
///
/// `Extra` is whatever else a back end keeps under the same lock.
#[derive(Default)]
pub(crate) struct ReadyQueue<Extra>(Mutex<Contents<Extra>>);

#[derive(Default)]
pub(super) struct Contents<Extra> {
    pub(super) numbers: SlotList,
    pub(super) sleeper: Option<Sleeper>,
    #[allow(dead_code, reason = "a back end may need nothing more")]
    pub(super) extra: Extra,
}

impl<Extra> ReadyQueue<Extra> {
    /// `None` only in a process that is exiting, where nothing is posted any more.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Contents<Extra>) -> T) -> Option<T> {
        lock_if_alive(&self.0).ok().map(|mut contents| act(&mut contents))
    }

    /// Takes all at once. A loop that took them one by one might never end while others post.
    pub(crate) fn take_numbers(&self) -> Vec<usize> {
        self.with(|contents| std::iter::from_fn(|| contents.numbers.pop()).collect())
            .unwrap_or_default()
    }

    /// Makes the next post wake `sleeper`. Returns false if a number is waiting already, so the
    /// caller must not sleep.
    pub(crate) fn wake_on_post(&self, sleeper: Sleeper) -> bool {
        // Dropping a waker runs the caller's code, so the unused one must outlive the lock.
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
}

/// A to-do list of small numbers, each on it at most once.
#[derive(Default)]
pub(crate) struct SlotList {
    order: VecDeque<usize>,
    listed: Vec<bool>,
}

impl SlotList {
    pub(crate) fn push(&mut self, number: usize) {
        if number >= self.listed.len() {
            self.listed.resize(number + 1, false);
        }
        if !self.listed[number] {
            self.listed[number] = true;
            self.order.push_back(number);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|&number| self.listed[number] = false)
    }

    pub(crate) fn len(&self) -> usize {
        self.order.len()
    }
}
