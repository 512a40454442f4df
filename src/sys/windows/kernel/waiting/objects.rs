//! Making and signaling events, semaphores and mutexes.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::Threading::{
    CreateEventW, CreateSemaphoreW, ReleaseMutex, ReleaseSemaphore, ResetEvent, SetEvent,
};

use crate::sys::windows::kernel::error::{check, check_status};
use crate::sys::windows::kernel::handle::own;

pub(crate) fn create_event(manual_reset: bool) -> io::Result<OwnedHandle> {
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateEventW(null(), manual_reset.into(), 0, null())) }
}

pub(crate) fn set_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { SetEvent(event.as_raw_handle()) })
}

pub(crate) fn reset_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { ResetEvent(event.as_raw_handle()) })
}

pub(crate) fn release_mutex(mutex: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { ReleaseMutex(mutex.as_raw_handle()) })
}

/// Both counts are at most `i32::MAX`.
pub(crate) fn create_semaphore(initial: u32, max: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateSemaphoreW(null(), initial as i32, max as i32, null())) }
}

/// `count` is at most `i32::MAX`. Returns the previous count.
pub(crate) fn release_semaphore(semaphore: BorrowedHandle<'_>, count: u32) -> io::Result<u32> {
    let mut before = 0;
    // SAFETY: the kernel checks the handle and its kind, and `before` is writable.
    check(unsafe { ReleaseSemaphore(semaphore.as_raw_handle(), count as i32, &mut before) })?;
    Ok(before as u32)
}

pub(crate) fn semaphore_count(semaphore: BorrowedHandle<'_>) -> io::Result<u32> {
    windows_link::link!("ntdll.dll" "system" fn NtQuerySemaphore(
        semaphore: HANDLE, class: i32, answer: *mut c_void, size: u32, written: *mut u32) -> NTSTATUS);
    const BASIC_INFORMATION: i32 = 0;

    let mut count_and_max = [0_u32; 2];
    let answer = count_and_max.as_mut_ptr().cast();
    let size = size_of_val(&count_and_max) as u32;
    // SAFETY: `answer` is writable for `size` bytes, and the last argument may be null.
    check_status(unsafe {
        NtQuerySemaphore(semaphore.as_raw_handle(), BASIC_INFORMATION, answer, size, null_mut())
    })?;
    Ok(count_and_max[0])
}
