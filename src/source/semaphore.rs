use std::io;

use crate::sys::{self, error::invalid_input};

/// Win32 keeps a count in a signed 32-bit number.
const LARGEST_COUNT: u32 = i32::MAX as u32;

/// A count with a maximum. It is signaled while above 0, and each wait takes one.
///
/// Clones refer to the same semaphore.
///
/// # Examples
///
/// ```
/// use waitany::{Semaphore, Timeout};
///
/// let jobs = Semaphore::new(0, 10)?;
/// assert_eq!(jobs.release(2)?, 0);
/// assert!(jobs.wait(Timeout::ZERO)?);
/// assert!(jobs.wait(Timeout::ZERO)?);
/// assert!(!jobs.wait(Timeout::ZERO)?);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Semaphore {
    pub(crate) inner: sys::Semaphore,
}

source!(Semaphore, "the count is above 0, and takes one");

impl Semaphore {
    /// Creates a semaphore whose count starts at `initial`. A release past `max` fails. No count is
    /// ever lost: a dropped async wait gives its count back, even if that takes the semaphore past
    /// `max`.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `max` is 0 or above `i32::MAX`, or if
    ///   `initial` is above `max`.
    /// - The OS error if Windows cannot create a handle.
    #[doc(alias = "CreateSemaphore", alias = "CreateSemaphoreW")]
    pub fn new(initial: u32, max: u32) -> io::Result<Self> {
        Self::check_counts(initial, max)?;
        sys::Semaphore::new(initial, max).map(|inner| Self { inner })
    }

    /// Adds `count`, and returns the previous count.
    ///
    /// # Errors
    ///
    /// A call that fails leaves the count as it was.
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `count` is 0 or above `i32::MAX`.
    /// - OS error 298 on Windows, and `InvalidInput` on Unix, if the count would pass the maximum.
    ///   That holds even if waiters are ready to take the excess.
    /// - The OS error if the semaphore came from a handle without the right to change it.
    #[doc(alias = "ReleaseSemaphore")]
    pub fn release(&self, count: u32) -> io::Result<u32> {
        check_range("a release", count)?;
        self.inner.release(count)
    }

    pub(crate) fn check_counts(initial: u32, max: u32) -> io::Result<()> {
        check_range("a semaphore's maximum", max)?;
        if initial > max {
            return Err(invalid_input(format!(
                "a semaphore's initial count, {initial}, is above its maximum, {max}"
            )));
        }
        Ok(())
    }
}

fn check_range(what: &str, count: u32) -> io::Result<()> {
    match count {
        1..=LARGEST_COUNT => Ok(()),
        _ => Err(invalid_input(format!("{what} must be from 1 to {LARGEST_COUNT}, not {count}"))),
    }
}
