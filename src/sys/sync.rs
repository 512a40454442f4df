//! Locks, thread-locals and the clock. The loom tests put their own module in this one's place.
//!
//! No caller's code runs under these locks, so poisoning means nothing and is ignored.

use std::io;
pub(crate) use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, atomic};
use std::sync::{PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::{Deadline, error, process_is_exiting};

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
    };
}
pub(crate) use per_thread;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a lock that a destructor may need. Windows runs those after it has killed the other
/// threads of an exiting process, whatever locks they held.
pub(crate) fn lock_if_alive<T>(mutex: &Mutex<T>) -> io::Result<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Ok(guard),
        Err(TryLockError::WouldBlock) if process_is_exiting() => Err(error::exiting()),
        Err(TryLockError::WouldBlock) => Ok(lock(mutex)),
        Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
    }
}

/// Sleeps until `done` holds or the deadline passes.
pub(crate) fn wait_until<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    deadline: Deadline,
    done: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    while !done(&guard) {
        guard = match deadline.next_sleep() {
            None => condvar.wait(guard).unwrap_or_else(PoisonError::into_inner),
            Some(sleep) if sleep.is_zero() => break,
            Some(sleep) => {
                condvar.wait_timeout(guard, sleep).unwrap_or_else(PoisonError::into_inner).0
            }
        };
    }
    guard
}

pub(crate) fn time_until(instant: Instant) -> Duration {
    instant.saturating_duration_since(Instant::now())
}
