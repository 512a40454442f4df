//! Querying a pipe. On a synchronous handle each query queues behind a pending read.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::null_mut;

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_BROKEN_PIPE, ERROR_PIPE_NOT_CONNECTED, GetHandleInformation,
    HANDLE_FLAG_INHERIT,
};
use windows_sys::Win32::Storage::FileSystem::FILE_WRITE_DATA;
use windows_sys::Win32::System::Pipes::{GetNamedPipeHandleStateW, PIPE_NOWAIT, PeekNamedPipe};

use super::classify::Basics;
use super::error::{check, error_code, os_error};
use super::file::query;

const FILE_PIPE_MESSAGE_TYPE: u32 = 1;
const FILE_PIPE_CONNECTED_STATE: u32 = 3;
const FILE_PIPE_CLOSING_STATE: u32 = 4;

pub(crate) fn available(pipe: BorrowedHandle<'_>) -> io::Result<usize> {
    let mut count = 0;
    // SAFETY: `count` is writable, and the other pointers may be null.
    check(unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut())
    })?;
    Ok(count as usize)
}

pub(crate) fn is_end(error: &io::Error) -> bool {
    matches!(error_code(error), ERROR_BROKEN_PIPE | ERROR_PIPE_NOT_CONNECTED)
}

pub(crate) fn broken() -> io::Error {
    os_error(ERROR_BROKEN_PIPE)
}

/// A read on such a pipe returns at once even if it is empty, so watching it would spin.
pub(crate) fn never_waits(pipe: BorrowedHandle<'_>) -> bool {
    let pipe = pipe.as_raw_handle();
    let mut mode = 0;
    // SAFETY: `mode` is writable, and the other pointers may be null.
    let known = unsafe {
        GetNamedPipeHandleStateW(pipe, &mut mode, null_mut(), null_mut(), null_mut(), null_mut(), 0)
    };
    known != 0 && mode & PIPE_NOWAIT != 0
}

/// Also true if the handle lacks the right to ask.
pub(crate) fn may_carry_messages(pipe: BorrowedHandle<'_>) -> bool {
    describe(pipe).ok().is_none_or(|about| about.NamedPipeType == FILE_PIPE_MESSAGE_TYPE)
}

/// Whether the writer has closed its end, although messages may still be queued.
pub(crate) fn is_closing(pipe: BorrowedHandle<'_>) -> bool {
    describe(pipe).is_ok_and(|about| about.NamedPipeState == FILE_PIPE_CLOSING_STATE)
}

/// Whether it is a pipe whose other end has been opened. Also true if it lacks the right to ask.
pub(crate) fn may_be_connected(pipe: BorrowedHandle<'_>) -> bool {
    match describe(pipe) {
        Ok(about) => about.NamedPipeState >= FILE_PIPE_CONNECTED_STATE,
        Err(error) => error_code(&error) == ERROR_ACCESS_DENIED || is_end(&error),
    }
}

/// Whether nobody else can use this end: it has one handle, which cannot write or be inherited.
pub(crate) fn is_private(pipe: BorrowedHandle<'_>) -> bool {
    let mut flags = 0;
    // SAFETY: the kernel checks the handle, and `flags` is writable.
    let has_flags = unsafe { GetHandleInformation(pipe.as_raw_handle(), &mut flags) } != 0;
    has_flags
        && flags & HANDLE_FLAG_INHERIT == 0
        && Basics::of(pipe).is_ok_and(|it| it.handles == 1 && it.rights & FILE_WRITE_DATA == 0)
}

fn describe(pipe: BorrowedHandle<'_>) -> io::Result<FILE_PIPE_LOCAL_INFORMATION> {
    // SAFETY: that is the type of this answer.
    unsafe { query(pipe, FilePipeLocalInformation) }
}
