//! Takes the place of `src/sys/clock.rs`. Time passes only when a scenario says so.

pub use super::sync::time_until;
