//! Reading and writing a handle, synchronous or overlapped, and learning what is behind it.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_INFORMATION_CLASS, FILE_SYNCHRONOUS_IO_ALERT, FILE_SYNCHRONOUS_IO_NONALERT,
    FileFsDeviceInformation, FileModeInformation, NtQueryInformationFile,
    NtQueryVolumeInformationFile,
};
use windows_sys::Wdk::System::SystemServices::FILE_FS_DEVICE_INFORMATION;
use windows_sys::Win32::Foundation::{
    ERROR_HANDLE_EOF, ERROR_MORE_DATA, GetLastError, SetLastError,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_TYPE_UNKNOWN, GetFileType, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::CancelSynchronousIo;
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use super::classify::Kind;
use super::error::{check, check_status, error_code, os_error};
use super::{create_event, overlapped};
use crate::sys::sync::{Mutex, lock_if_alive};

const FILE_DEVICE_NULL: u32 = 0x15;

pub(crate) struct File {
    handle: OwnedHandle,
    overlapped: Option<Mutex<Position>>,
}

/// An overlapped handle has no position of its own, and needs an event to report to.
struct Position {
    offset: u64,
    event: OwnedHandle,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    Disk,
    /// It has no offsets, and an overlapped read that would have to wait is cancelled.
    Pipe,
}

impl File {
    pub(crate) fn new(handle: OwnedHandle) -> io::Result<Self> {
        let mut overlapped = None;
        if is_overlapped(handle.as_handle())? {
            overlapped = Some(Mutex::new(Position { offset: 0, event: create_event(true)? }));
        }
        Ok(Self { handle, overlapped })
    }

    pub(crate) fn is_overlapped(&self) -> bool {
        self.overlapped.is_some()
    }

    /// Blocks until the read is done. The end of a file, and part of a message, are no errors.
    pub(crate) fn read(&self, buffer: &mut [u8], medium: Medium) -> io::Result<usize> {
        let length = u32::try_from(buffer.len()).unwrap_or(u32::MAX);
        let mut count = 0;
        let result = if let Some(position) = &self.overlapped {
            let Position { offset, event } = &mut *lock_if_alive(position)?;
            let buffer = &mut buffer[..length as usize];
            let at = (medium == Medium::Disk).then_some(*offset);
            let result =
                overlapped::read(self.as_handle(), buffer, at, event.as_handle(), &mut count);
            *offset += u64::from(count);
            result
        } else {
            let handle = self.handle.as_raw_handle();
            // SAFETY: the handle is synchronous, so the buffer is not used after the call.
            check(unsafe { ReadFile(handle, buffer.as_mut_ptr(), length, &mut count, null_mut()) })
        };
        match result {
            Err(error) if !matches!(error_code(&error), ERROR_HANDLE_EOF | ERROR_MORE_DATA) => {
                Err(error)
            }
            _ => Ok(count as usize),
        }
    }

    /// Blocks until a pipe has taken the bytes, of which there are fewer than 4 GiB.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(position) = &self.overlapped {
            let event = &lock_if_alive(position)?.event;
            return overlapped::write(self.as_handle(), bytes, None, event.as_handle());
        }
        let handle = self.handle.as_raw_handle();
        let length = bytes.len() as u32;
        let mut count = 0;
        // SAFETY: the handle is synchronous, so the bytes are not used after the call.
        check(unsafe { WriteFile(handle, bytes.as_ptr(), length, &mut count, null_mut()) })?;
        Ok(count as usize)
    }
}

impl AsHandle for File {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

/// One of the `FILE_TYPE_` values.
pub(crate) fn type_of(handle: BorrowedHandle<'_>) -> io::Result<u32> {
    // SAFETY: the kernel checks the handle; the other calls only touch this thread's last error.
    let answer = unsafe {
        SetLastError(0);
        (GetFileType(handle.as_raw_handle()), GetLastError())
    };
    match answer {
        // An open handle to something other than a file fails just as a closed one does.
        (FILE_TYPE_UNKNOWN, code @ 1..) if Kind::of(handle).is_err() => Err(os_error(code)),
        (file_type, _) => Ok(file_type),
    }
}

pub(crate) fn is_null_device(handle: BorrowedHandle<'_>) -> bool {
    let mut device = FILE_FS_DEVICE_INFORMATION::default();
    // SAFETY: both structures are writable for their sizes, and the query does not outlast the call.
    let status = unsafe {
        NtQueryVolumeInformationFile(
            handle.as_raw_handle(),
            &mut IO_STATUS_BLOCK::default(),
            (&raw mut device).cast(),
            size_of_val(&device) as u32,
            FileFsDeviceInformation,
        )
    };
    status == 0 && device.DeviceType == FILE_DEVICE_NULL
}

fn is_overlapped(handle: BorrowedHandle<'_>) -> io::Result<bool> {
    // SAFETY: the answer to this question is one number.
    let mode: u32 = unsafe { query(handle, FileModeInformation) }?;
    Ok(mode & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT) == 0)
}

/// # Safety
///
/// `T` is the type of the answer to `question`.
pub(crate) unsafe fn query<T: Default>(
    handle: BorrowedHandle<'_>,
    question: FILE_INFORMATION_CLASS,
) -> io::Result<T> {
    let mut answer = T::default();
    let mut status = IO_STATUS_BLOCK::default();
    let address = (&raw mut answer).cast();
    let size = size_of::<T>() as u32;
    // SAFETY: both structures are writable for their sizes, and the query does not outlast the call.
    check_status(unsafe {
        NtQueryInformationFile(handle.as_raw_handle(), &mut status, address, size, question)
    })?;
    Ok(answer)
}

/// Cancels the synchronous read or write that a thread is blocked in. Returns false if there is
/// none.
pub(crate) fn cancel_io_of(thread: BorrowedHandle<'_>) -> bool {
    // SAFETY: the kernel checks the handle.
    unsafe { CancelSynchronousIo(thread.as_raw_handle()) != 0 }
}
