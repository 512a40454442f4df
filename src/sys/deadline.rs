//! The moment at which a wait times out, and the delays that all background threads use.

use std::time::{Duration, Instant};

use super::sync::time_until;

/// The longest timeout that every sleeping call takes as it is: about 25 days.
const LONGEST_SLEEP: Duration = Duration::from_millis(i32::MAX as u64);

/// A timeout whose clock has not started yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Limit {
    After(Duration),
    At(Instant),
    #[default]
    Infinite,
}

impl Limit {
    pub(crate) fn counted_from(self, start: Instant) -> Deadline {
        match self {
            Self::After(Duration::ZERO) => Deadline::Now,
            Self::After(duration) => {
                start.checked_add(duration).map_or(Deadline::Never, Deadline::At)
            }
            Self::At(instant) => Deadline::At(instant),
            Self::Infinite => Deadline::Never,
        }
    }
}

/// Ordered from the earliest to the latest. `Now` and `Never` need no reading of the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    Now,
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn after(duration: Duration) -> Self {
        if duration.is_zero() {
            return Self::Now;
        }
        Instant::now().checked_add(duration).map_or(Self::Never, Self::At)
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }

    /// `None` is forever.
    pub(crate) fn remaining(self) -> Option<Duration> {
        match self {
            Self::Now => Some(Duration::ZERO),
            Self::At(instant) => Some(time_until(instant)),
            Self::Never => None,
        }
    }

    /// The timeout for one sleeping call. It may end early, so check `has_passed` afterwards.
    pub(crate) fn next_sleep(self) -> Option<Duration> {
        self.remaining().map(|remaining| remaining.min(LONGEST_SLEEP))
    }
}

/// How long a background thread with nothing to do waits for more work.
pub(crate) const IDLE_LIFE: Duration = Duration::from_secs(4);

/// Sleeps before a retry, where there is nothing to wait for instead. The pause doubles with each
/// failure in a row, up to 128 ms.
pub(crate) fn back_off(failures: u32) {
    std::thread::sleep(Duration::from_millis(1 << failures.min(7)));
}
