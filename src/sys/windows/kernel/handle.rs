//! Owning, checking and closing any handle.

use std::io;
use std::os::windows::io::{
    AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, IntoRawHandle, OwnedHandle,
};

use windows_sys::Win32::Foundation::{CloseHandle, ERROR_INVALID_HANDLE, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use super::error::{check, os_error};

/// Owns the result of a call that returns null on failure.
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

pub(crate) fn value(handle: BorrowedHandle<'_>) -> usize {
    handle.as_raw_handle() as usize
}

/// Rejects null and the pseudo handles. -1 is `INVALID_HANDLE_VALUE`, but Win32 would take it for
/// this process, and wait forever.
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
