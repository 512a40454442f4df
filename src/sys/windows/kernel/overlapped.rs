//! Overlapped requests. The kernel may use a request's memory for as long as its status, which is
//! the first field of its `OVERLAPPED`, says that it is pending.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};

use windows_sys::Wdk::Storage::FileSystem::NtWriteFile;
use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_MORE_DATA, HANDLE, NTSTATUS, STATUS_PENDING, WAIT_OBJECT_0,
};
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::IO::{
    CancelIoEx, GetOverlappedResult, IO_STATUS_BLOCK, OVERLAPPED,
};
use windows_sys::Win32::System::Threading::{INFINITE, ResetEvent, SetEvent, WaitForSingleObject};

use super::error::{check, check_status, error_code};

pub(crate) fn request(offset: u64, event: BorrowedHandle<'_>) -> OVERLAPPED {
    // The low bit keeps the result away from a completion port that the file may be bound to.
    let mut request = OVERLAPPED {
        hEvent: event.as_raw_handle().map_addr(|event| event | 1),
        ..Default::default()
    };
    request.Anonymous.Anonymous.Offset = offset as u32;
    request.Anonymous.Anonymous.OffsetHigh = (offset >> 32) as u32;
    request
}

/// Resets the event and starts a read. Returns true if it is still going on.
///
/// # Safety
///
/// If so, `buffer` and `request` stay in place and untouched until the read has ended.
pub(crate) unsafe fn start(
    file: BorrowedHandle<'_>,
    buffer: &mut [u8],
    request: *mut OVERLAPPED,
) -> io::Result<bool> {
    let address = buffer.as_mut_ptr();
    let length = buffer.len() as u32;
    // SAFETY: the caller's promise.
    match check(unsafe { ReadFile(file.as_raw_handle(), address, length, null_mut(), request) }) {
        Err(error) if error_code(&error) == ERROR_IO_PENDING => Ok(true),
        Err(error) if error_code(&error) != ERROR_MORE_DATA => Err(error),
        _ => Ok(false),
    }
}

/// Reads a file at an offset, and waits for the result. With no offset it is a pipe, and the read
/// is cancelled rather than left to wait. `count` is set even if the result is `ERROR_MORE_DATA`.
pub(crate) fn read(
    file: BorrowedHandle<'_>,
    buffer: &mut [u8],
    offset: Option<u64>,
    event: BorrowedHandle<'_>,
    count: &mut u32,
) -> io::Result<()> {
    let mut request = request(offset.unwrap_or(0), event);
    // SAFETY: the read has ended before this returns, and before `request` is read.
    unsafe {
        if start(file, buffer, &raw mut request)? {
            if offset.is_none() {
                CancelIoEx(file.as_raw_handle(), &raw const request);
            }
            await_end((&raw mut request).cast(), event);
        }
        check(GetOverlappedResult(file.as_raw_handle(), &raw const request, count, 0))
    }
}

/// The offset that appends to a file.
pub(crate) const END_OF_FILE: i64 = -1;

/// Writes to a synchronous or an overlapped handle, and waits for the result.
pub(crate) fn write(
    file: BorrowedHandle<'_>,
    bytes: &[u8],
    offset: Option<&i64>,
    event: BorrowedHandle<'_>,
) -> io::Result<usize> {
    let file: HANDLE = file.as_raw_handle();
    let length: u32 = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
    let offset: *const i64 = offset.map_or(null(), std::ptr::from_ref);
    let mut result = IO_STATUS_BLOCK::default();
    result.Anonymous.Status = STATUS_PENDING;
    // SAFETY: the write has ended before this returns, and before `result` is read. With no context,
    // nothing goes to a completion port that the file may be bound to.
    let status = unsafe {
        let at = &raw mut result;
        let data = bytes.as_ptr().cast();
        match NtWriteFile(
            file,
            event.as_raw_handle(),
            None,
            null(),
            at,
            data,
            length,
            offset,
            null(),
        ) {
            STATUS_PENDING => {
                await_end(at.cast(), event);
                result.Anonymous.Status
            }
            status => status,
        }
    };
    check_status(status).map(|()| result.Information)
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
    // Our own event was closed by other code, and the kernel may yet write to freed memory.
    std::process::abort();
}
