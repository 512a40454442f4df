//! What calls to Win32 have in common: their errors, and their handles.

use std::io;
use std::os::windows::io::{
    AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, IntoRawHandle, OwnedHandle,
};
use std::sync::atomic::{AtomicI32, Ordering};

use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_INVALID_HANDLE, HANDLE, NTSTATUS, RtlNtStatusToDosError, STATUS_PENDING,
    WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{INFINITE, ResetEvent, SetEvent, WaitForSingleObject};
use windows_sys::core::BOOL;

/// Call this straight after the call that gave `result`, before another overwrites its error.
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

/// Owns the result of a call that gives null on failure.
///
/// # Safety
///
/// `handle` is null, or open and owned by nothing else.
pub(crate) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// A handle's value, which is all that a wait list holds.
pub(crate) fn value(handle: BorrowedHandle<'_>) -> usize {
    handle.as_raw_handle() as usize
}

/// Refuses null and the pseudo handles. -1 is `INVALID_HANDLE_VALUE`, but Win32 would take it
/// for this process, and wait for ever.
pub(crate) fn check_real(handle: BorrowedHandle<'_>) -> io::Result<()> {
    if value(handle) as isize > 0 { Ok(()) } else { Err(os_error(ERROR_INVALID_HANDLE)) }
}

pub(crate) fn close(handle: OwnedHandle) -> io::Result<()> {
    let real = check_real(handle.as_handle());
    let handle = handle.into_raw_handle();
    real?;
    // SAFETY: we owned the handle, and nothing else will close it.
    check(unsafe { CloseHandle(handle) })
}

/// For an object from which a wait takes nothing.
pub(crate) fn is_signaled(object: BorrowedHandle<'_>) -> bool {
    // SAFETY: the kernel checks the handle.
    unsafe { WaitForSingleObject(object.as_raw_handle(), 0) == WAIT_OBJECT_0 }
}

/// Whether the kernel is done with a request's memory. Its event alone would not prove that.
///
/// # Safety
///
/// `status` is that of a request which was reported pending, and is still allocated.
pub(crate) unsafe fn has_ended(status: *const NTSTATUS) -> bool {
    // SAFETY: the caller's promise. The kernel writes it in one piece, after the request's data.
    unsafe { AtomicI32::from_ptr(status.cast_mut()) }.load(Ordering::Acquire) != STATUS_PENDING
}

/// Blocks until a request has ended, and leaves its manual-reset event set.
///
/// # Safety
///
/// That of [`has_ended`].
pub(crate) unsafe fn await_end(status: *const NTSTATUS, event: BorrowedHandle<'_>) {
    let event = event.as_raw_handle();
    // SAFETY: the caller's promise, and the kernel checks the handle.
    unsafe {
        while WaitForSingleObject(event, INFINITE) == WAIT_OBJECT_0 {
            if has_ended(status) {
                return;
            }
            // Other code has set the event. The request may end just before this clears it.
            ResetEvent(event);
            if has_ended(status) {
                SetEvent(event);
            }
        }
    }
    // Our own event was closed behind our back, and the kernel may yet write to freed memory.
    std::process::abort();
}
