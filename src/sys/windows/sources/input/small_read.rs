//! An overlapped read that is left pending, to learn when a pipe has data.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::NonNull;

use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};

use crate::sys::windows::kernel::error::check;
use crate::sys::windows::kernel::handle::is_signaled;
use crate::sys::windows::kernel::overlapped::{await_end, has_ended, request, start};
use crate::sys::windows::wait::pool::KeepAlive;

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
pub(super) type ReadResult = io::Result<Option<u8>>;

impl SmallRead {
    /// If it ends at once, the event may or may not be set.
    pub(super) fn start(
        pipe: BorrowedHandle<'_>,
        length: usize,
        event: BorrowedHandle<'_>,
    ) -> Result<Self, ReadResult> {
        let request = request(0, event);
        let _thread = KeepAlive::this_thread();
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

    /// Returns itself if its event is not set.
    pub(super) fn reap(
        self,
        pipe: BorrowedHandle<'_>,
        event: BorrowedHandle<'_>,
    ) -> Result<Self, ReadResult> {
        if !is_signaled(event) {
            return Ok(self);
        }
        // SAFETY: the read was pending, and is freed only if it has ended.
        unsafe {
            let has_ended = has_ended(self.0.as_ptr().cast());
            Err(if has_ended { self.finish(pipe) } else { self.cancel(pipe, event) })
        }
    }

    pub(super) fn cancel(self, pipe: BorrowedHandle<'_>, event: BorrowedHandle<'_>) -> ReadResult {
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
    unsafe fn finish(self, pipe: BorrowedHandle<'_>) -> ReadResult {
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
