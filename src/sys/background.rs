//! What all background threads have in common.

use std::time::Duration;

/// How long a thread with nothing to do stays for more work.
pub(crate) const IDLE_LIFE: Duration = Duration::from_secs(4);

/// Sleeps before another try of something whose success nothing signals. The pause doubles with
/// each failure in a row, up to 128 ms.
pub(crate) fn back_off(failures: u32) {
    std::thread::sleep(Duration::from_millis(1 << failures.min(7)));
}
