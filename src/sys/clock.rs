//! The clock that deadlines are read against. The loom tests put their own in this one's place.

use std::time::{Duration, Instant};

pub(crate) fn time_until(instant: Instant) -> Duration {
    instant.saturating_duration_since(Instant::now())
}
