//! Manual-reset waitable timers.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CREATE_WAITABLE_TIMER_MANUAL_RESET,
    CreateWaitableTimerExW, SetWaitableTimer, TIMER_ALL_ACCESS,
};

use super::error::{check, error_code};
use super::handle::own;

/// A century, which is far from overflowing the kernel's sums.
pub(crate) const LONGEST_DELAY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) fn create() -> io::Result<OwnedHandle> {
    match create_with(CREATE_WAITABLE_TIMER_HIGH_RESOLUTION) {
        // Windows before 10 version 1803.
        Err(error) if error_code(&error) == ERROR_INVALID_PARAMETER => create_with(0),
        created => created,
    }
}

fn create_with(flags: u32) -> io::Result<OwnedHandle> {
    let flags = flags | CREATE_WAITABLE_TIMER_MANUAL_RESET;
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateWaitableTimerExW(null(), null(), flags, TIMER_ALL_ACCESS)) }
}

/// Clears the timer's signal until `delay` has passed.
pub(crate) fn set(timer: BorrowedHandle<'_>, delay: Duration) -> io::Result<()> {
    // In units of 100 ns, and negative for "from now".
    let when = -(delay.min(LONGEST_DELAY).as_nanos().div_ceil(100).max(1) as i64);
    // SAFETY: the kernel checks the handle, `when` is readable, and there is no routine.
    check(unsafe { SetWaitableTimer(timer.as_raw_handle(), &when, 0, None, null(), 0) })
}
