//! The errors of Win32 and NT calls.

use std::io;

use windows_sys::Win32::Foundation::{NTSTATUS, RtlNtStatusToDosError};
use windows_sys::core::BOOL;

/// Call this straight after the call that returned `result`, before another overwrites its error.
pub(crate) fn check(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(crate) fn check_status(status: NTSTATUS) -> io::Result<()> {
    if status >= 0 {
        return Ok(());
    }
    // SAFETY: a table look-up that takes any value.
    Err(os_error(unsafe { RtlNtStatusToDosError(status) }))
}

pub(crate) fn os_error(code: u32) -> io::Error {
    io::Error::from_raw_os_error(code as i32)
}

pub(crate) fn error_code(error: &io::Error) -> u32 {
    error.raw_os_error().map_or(0, |code| code as u32)
}
