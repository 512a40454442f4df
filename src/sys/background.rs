//! What all background threads have in common.

use std::time::Duration;

/// How long a thread with nothing to do stays for more work.
pub(crate) const IDLE_LIFE: Duration = Duration::from_secs(4);
