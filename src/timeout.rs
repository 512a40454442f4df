//! How long a wait may last.

use std::time::{Duration, Instant};

use crate::sys::deadline::{Deadline, Limit};

/// How long a wait may last: a duration, a deadline, or forever.
///
/// Every wait accepts `impl Into<Timeout>`, and none times out before its deadline as [`Instant`]
/// sees it. Zero, or a deadline that has passed, checks once and returns. A duration too long for
/// the clock, such as [`Duration::MAX`], is forever.
///
/// That check still returns what is signaled, so a deadline does not end a loop over a busy source.
/// For that, put a [`Timer`](crate::Timer) in the set, or first in the list.
///
/// ```
/// use std::time::{Duration, Instant};
/// use waitany::{Event, Timeout};
///
/// let event = Event::new()?;
/// assert!(!event.wait(Timeout::ZERO)?);
/// assert!(!event.wait(Duration::from_millis(1))?);
/// assert!(!event.wait(Instant::now() + Duration::from_millis(1))?);
/// event.set()?;
/// assert!(event.wait(None)?); // no timeout
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timeout(pub(crate) Limit);

impl Timeout {
    /// Waits until something is signaled.
    pub const INFINITE: Timeout = Timeout(Limit::Infinite);

    /// Checks once, and does not wait.
    pub const ZERO: Timeout = Timeout(Limit::After(Duration::ZERO));

    /// Converts a Win32 timeout: milliseconds, with `0xFFFF_FFFF` (-1) for no timeout.
    ///
    /// ```
    /// use std::time::Duration;
    /// use waitany::Timeout;
    ///
    /// assert_eq!(Timeout::from_raw_millis(250), Duration::from_millis(250).into());
    /// assert_eq!(Timeout::from_raw_millis(u32::MAX), Timeout::INFINITE);
    /// ```
    #[must_use]
    pub const fn from_raw_millis(millis: u32) -> Timeout {
        match millis {
            u32::MAX => Self::INFINITE,
            _ => Self(Limit::After(Duration::from_millis(millis as u64))),
        }
    }

    /// Starts the clock.
    pub(crate) fn deadline(self) -> Deadline {
        match self.0 {
            Limit::After(duration) => Deadline::after(duration),
            Limit::At(instant) => Deadline::At(instant),
            Limit::Infinite => Deadline::Never,
        }
    }
}

impl From<Duration> for Timeout {
    fn from(duration: Duration) -> Self {
        Self(Limit::After(duration))
    }
}

impl From<Instant> for Timeout {
    fn from(deadline: Instant) -> Self {
        Self(Limit::At(deadline))
    }
}

// The only conversion from an `Option`. A second would make `wait(None)` ambiguous.
/// `None` waits forever.
impl From<Option<Duration>> for Timeout {
    fn from(duration: Option<Duration>) -> Self {
        duration.map_or(Self::INFINITE, Self::from)
    }
}
