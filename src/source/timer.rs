use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::{self, Deadline, error::invalid_input};
use crate::timeout::Timeout;

/// A one-shot or periodic timer.
///
/// Once it is due, it stays signaled until [`tick`](Self::tick) or [`set`](Self::set). A wait does
/// not clear it. It is never early, and has high resolution where the OS offers that. Clones refer
/// to the same timer.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use waitany::Timer;
///
/// let frame = Timer::every(Duration::from_millis(2))?;
/// let mut frames = 0;
/// while frames < 5 {
///     frame.wait(None)?;
///     frames += frame.tick()?; // more than 1 if we fell behind
/// }
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "CreateWaitableTimer")]
#[derive(Clone)]
pub struct Timer {
    /// Always one-shot: Win32 periods are whole milliseconds, and do not count what was missed.
    pub(crate) inner: sys::Timer,
    schedule: Arc<Mutex<Schedule>>,
}

source!(Timer, "the timer is due");

impl Timer {
    /// Creates a timer that is due once, `delay` from now.
    ///
    /// # Errors
    ///
    /// The OS error if Windows cannot create a handle.
    pub fn after(delay: Duration) -> io::Result<Self> {
        Self::start(Schedule::once(Deadline::after(delay)))
    }

    /// Creates a timer that is due at each multiple of `period` from now.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `period` is zero.
    /// - The OS error if Windows cannot create a handle.
    pub fn every(period: Duration) -> io::Result<Self> {
        Self::start(Schedule::every(period)?)
    }

    /// Clears the signal and makes the timer due once, after a duration or at an instant.
    /// [`Timeout::INFINITE`] stops it. A periodic timer loses its period.
    ///
    /// Unlike [`Event::set`](crate::Event::set), this does not signal the timer, unless `due` is
    /// zero or has passed.
    ///
    /// # Errors
    ///
    /// The OS error if the timer cannot be armed.
    #[doc(alias = "SetWaitableTimer", alias = "CancelWaitableTimer")]
    pub fn set(&self, due: impl Into<Timeout>) -> io::Result<()> {
        let next = Schedule::once(due.into().deadline());
        self.follow(&mut *lock_if_alive(&self.schedule)?, next)
    }

    /// Clears the signal and makes the timer due at each multiple of `period` from now. Sets and
    /// pending waits follow the change.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `period` is zero. Nothing changes then.
    /// - The OS error if the timer cannot be armed.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use waitany::Timer;
    ///
    /// let blink = Timer::every(Duration::from_secs(60))?;
    /// blink.set_every(Duration::from_millis(2))?;
    /// assert!(blink.wait(None)? && blink.tick()? >= 1);
    /// # std::io::Result::Ok(())
    /// ```
    pub fn set_every(&self, period: Duration) -> io::Result<()> {
        let next = Schedule::every(period)?;
        self.follow(&mut *lock_if_alive(&self.schedule)?, next)
    }

    /// Returns how many periods ended since the last call, and clears the signal until the next one
    /// ends. Periods count from the timer's start, so late calls cause no drift. A one-shot timer
    /// returns 1 once it is due, and then 0.
    ///
    /// # Errors
    ///
    /// The OS error if the timer cannot be armed. The next call then counts these periods too.
    pub fn tick(&self) -> io::Result<u64> {
        let mut schedule = lock_if_alive(&self.schedule)?;
        let Some((periods, next)) = schedule.advance(Instant::now()) else {
            return Ok(0);
        };
        self.follow(&mut schedule, next).map(|()| periods)
    }

    fn start(schedule: Schedule) -> io::Result<Self> {
        let inner = sys::Timer::new()?;
        inner.arm(schedule.due)?;
        Ok(Self { inner, schedule: Arc::new(Mutex::new(schedule)) })
    }

    fn follow(&self, schedule: &mut Schedule, next: Schedule) -> io::Result<()> {
        self.inner.arm(next.due).map(|()| *schedule = next)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Schedule {
    due: Deadline,
    period: Option<Duration>,
}

impl Schedule {
    fn once(due: Deadline) -> Self {
        Self { due, period: None }
    }

    fn every(period: Duration) -> io::Result<Self> {
        if period.is_zero() {
            return Err(invalid_input("a timer's period must not be zero"));
        }
        Ok(Self { due: Deadline::after(period), period: Some(period) })
    }

    /// The periods that have ended by `now`, if any, and what follows them.
    fn advance(self, now: Instant) -> Option<(u64, Self)> {
        if self.due > Deadline::At(now) {
            return None;
        }
        let (Deadline::At(due), Some(period)) = (self.due, self.period) else {
            return Some((1, Self::once(Deadline::Never)));
        };
        let late = (now - due).as_nanos();
        // Both are at most `late`, which fits in 64 bits for 584 years.
        let missed = (late / period.as_nanos()) as u64;
        let into_period = Duration::from_nanos((late % period.as_nanos()) as u64);
        let due = now.checked_add(period - into_period).map_or(Deadline::Never, Deadline::At);
        Some((missed + 1, Self { due, ..self }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_stay_on_their_grid() {
        let start = Instant::now();
        let at = |micros| start + Duration::from_micros(micros);
        let period = Some(Duration::from_micros(100));
        let due = |micros| Schedule { due: Deadline::At(at(micros)), period };
        assert_eq!(due(100).advance(at(99)), None);
        assert_eq!(due(100).advance(at(100)), Some((1, due(200))));
        assert_eq!(due(100).advance(at(199)), Some((1, due(200))));
        assert_eq!(due(100).advance(at(730)), Some((7, due(800))));
    }
}
