//! When an object was last reset.
//!
//! A waiter's word that an event is set can be stale, and asking the kernel again costs a call. But
//! only `Event::reset` can clear an event that we made and whose handle we have never lent. If that
//! has not run since the waiter started, the event is still set.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::sys::sync::{Mutex, lock_if_alive};

/// A place in the order of all resets and of the starts of waiters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u64);

impl Moment {
    pub(super) const FIRST: Self = Self(0);
    /// For an object that other code can reset at any time.
    pub(super) const UNKNOWN: Self = Self(u64::MAX);

    pub(super) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(super) struct LastReset(Mutex<Moment>);

impl LastReset {
    pub(super) fn new(moment: Moment) -> Self {
        Self(Mutex::new(moment))
    }

    /// Runs `reset` under the lock, so that nobody sees its effect before its record.
    pub(super) fn record<T>(&self, reset: impl FnOnce() -> T) -> T {
        let (last, result) = (lock_if_alive(&self.0), reset());
        last.into_iter().for_each(|mut last| *last = Moment::now().max(*last));
        result
    }

    pub(super) fn lose_track(&self) {
        lock_if_alive(&self.0).into_iter().for_each(|mut last| *last = Moment::UNKNOWN);
    }

    pub(super) fn is_before(&self, moment: Moment) -> bool {
        lock_if_alive(&self.0).is_ok_and(|last| *last < moment)
    }
}
