//! Overlapped reads. The kernel may write to a read's memory for as long as its status, which is
//! the first field of its `OVERLAPPED`, says that it is pending.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::{NonNull, null_mut};

use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, ERROR_MORE_DATA};
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};

use crate::sys::windows::call::{await_end, check, error_code, has_ended, is_signaled};
use crate::sys::windows::pool::KeepAlive;

fn request(offset: u64, event: BorrowedHandle<'_>) -> OVERLAPPED {
    // The low bit keeps the result away from a completion port that the file may be bound to.
    let mut request = OVERLAPPED {
        hEvent: event.as_raw_handle().map_addr(|event| event | 1),
        ..Default::default()
    };
    request.Anonymous.Anonymous.Offset = offset as u32;
    request.Anonymous.Anonymous.OffsetHigh = (offset >> 32) as u32;
    request
}

/// Resets the event and starts a read. True if it is still going on.
///
/// # Safety
///
/// If so, `buffer` and `request` stay in place and untouched until the read has ended.
unsafe fn start(
    file: BorrowedHandle<'_>,
    buffer: &mut [u8],
    request: *mut OVERLAPPED,
) -> io::Result<bool> {
    let (address, length) = (buffer.as_mut_ptr(), buffer.len() as u32);
    // SAFETY: the caller's promise.
    match check(unsafe { ReadFile(file.as_raw_handle(), address, length, null_mut(), request) }) {
        Err(error) if error_code(&error) == ERROR_IO_PENDING => Ok(true),
        Err(error) if error_code(&error) != ERROR_MORE_DATA => Err(error),
        _ => Ok(false),
    }
}

/// Reads a file at an offset, and waits for the result. With no offset it is a pipe, and the read
/// is cancelled rather than left to wait. `count` is set even if the result is `ERROR_MORE_DATA`.
pub(super) fn read(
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

#[repr(C)]
struct Memory {
    request: OVERLAPPED,
    byte: [u8; 1],
    _thread: KeepAlive,
}

/// A pending read of no bytes, or of one. It sets its event when the pipe has data or is closed.
///
/// Windows cancels it if the thread that issued it ends. That sets the event too, so whoever was
/// waiting sees a false alarm and issues another; no thread has to stay for it.
///
/// Dropping this before the read has ended leaks its memory rather than freeing it.
pub(super) struct SmallRead(NonNull<Memory>);

// SAFETY: only the kernel touches the allocation, and any thread may cancel the read.
unsafe impl Send for SmallRead {}

/// How a [`SmallRead`] ended: with the byte that it got, if any.
pub(super) type Ending = io::Result<Option<u8>>;

impl SmallRead {
    /// If it ends at once, the event may or may not be set.
    pub(super) fn start(
        pipe: BorrowedHandle<'_>,
        length: usize,
        event: BorrowedHandle<'_>,
    ) -> Result<Self, Ending> {
        let (request, _thread) = (request(0, event), KeepAlive::this_thread());
        let read = Self(Box::leak(Box::new(Memory { request, byte: [0], _thread })).into());
        let memory = read.0.as_ptr();
        // SAFETY: the memory is left alone until the read has ended, and freed only then.
        unsafe {
            match start(pipe, &mut (&mut (*memory).byte)[..length], &raw mut (*memory).request) {
                Ok(true) => Ok(read),
                started => Err(started.and(read.finish(pipe))),
            }
        }
    }

    /// Gives itself back if its event is not set.
    pub(super) fn reap(
        self,
        pipe: BorrowedHandle<'_>,
        event: BorrowedHandle<'_>,
    ) -> Result<Self, Ending> {
        if !is_signaled(event) {
            return Ok(self);
        }
        // SAFETY: the read was pending, and is freed only if it has ended.
        unsafe {
            let has_ended = has_ended(self.0.as_ptr().cast());
            Err(if has_ended { self.finish(pipe) } else { self.cancel(pipe, event) })
        }
    }

    pub(super) fn cancel(self, pipe: BorrowedHandle<'_>, event: BorrowedHandle<'_>) -> Ending {
        // SAFETY: the address names our own read, and no other. It is freed once that has ended.
        unsafe {
            CancelIoEx(pipe.as_raw_handle(), self.0.as_ptr().cast());
            await_end(self.0.as_ptr().cast(), event);
            self.finish(pipe)
        }
    }

    /// # Safety
    ///
    /// The read has ended.
    unsafe fn finish(self, pipe: BorrowedHandle<'_>) -> Ending {
        let mut count = 0;
        // SAFETY: it came from a box, and the kernel is done with it.
        let (memory, result) = unsafe {
            let memory = Box::from_raw(self.0.as_ptr());
            let result =
                check(GetOverlappedResult(pipe.as_raw_handle(), &memory.request, &mut count, 0));
            (memory, result)
        };
        if count == 1 { Ok(Some(memory.byte[0])) } else { result.map(|()| None) }
    }
}
