//! Writing to standard output or standard error, past std's buffer.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{
    ERROR_CONNECTION_ABORTED, ERROR_INVALID_HANDLE, ERROR_INVALID_PARAMETER, ERROR_NETNAME_DELETED,
};
use windows_sys::Win32::Storage::FileSystem::FILE_TYPE_DISK;

use crate::sys::deadline::back_off;
use crate::sys::sync::{Mutex, lock};
use crate::sys::windows::kernel::classify::is_same_object;
use crate::sys::windows::kernel::error::error_code;
use crate::sys::windows::kernel::{self, console, file, overlapped, pipe, screen};

/// A pipe in `PIPE_NOWAIT` mode rejects a write that does not fit whole. This much fits any usual
/// one.
const SHORT_WRITE: usize = 512;

/// A console can fail a longer write for lack of memory.
const LONGEST_CONSOLE_WRITE: usize = 8192;

pub(crate) struct StandardStream<W> {
    stream: W,
    /// Ends a write to an overlapped handle. std waits for the handle itself, which the end of
    /// any other request signals too.
    event: OwnedHandle,
    /// The start of a character whose other bytes a console has yet to be given.
    partial: Mutex<Vec<u8>>,
}

impl<W: AsHandle> StandardStream<W> {
    pub(crate) fn new(stream: W) -> io::Result<Self> {
        Ok(Self { stream, event: kernel::create_event(true)?, partial: Mutex::default() })
    }

    pub(crate) fn write_once(&self, bytes: &[u8]) -> io::Result<usize> {
        let stream = self.stream.as_handle();
        if is_console(stream) {
            return self.show(stream, &bytes[..bytes.len().min(LONGEST_CONSOLE_WRITE)]);
        }
        match self.send(stream, bytes) {
            Ok(0) if bytes.len() > SHORT_WRITE => self.send(stream, &bytes[..SHORT_WRITE]),
            Err(error) if error_code(&error) == ERROR_INVALID_HANDLE => Ok(bytes.len()),
            written => written,
        }
    }

    /// An overlapped file or socket rejects a write that has no offset. An offset would move a
    /// synchronous file's writes, and the stream can be replaced at any time. So try without one.
    fn send(&self, stream: BorrowedHandle<'_>, bytes: &[u8]) -> io::Result<usize> {
        let event: BorrowedHandle<'_> = self.event.as_handle();
        match overlapped::write(stream, bytes, None, event) {
            Err(error) if error_code(&error) == ERROR_INVALID_PARAMETER => {
                let is_file: bool = file::type_of(stream)? == FILE_TYPE_DISK;
                let offset: i64 = if is_file { overlapped::END_OF_FILE } else { 0 };
                overlapped::write(stream, bytes, Some(&offset), event)
            }
            written => written,
        }
    }

    fn show(&self, console: BorrowedHandle<'_>, bytes: &[u8]) -> io::Result<usize> {
        let partial = &mut *lock(&self.partial);
        let mut text: Vec<u8> = [&std::mem::take(partial), bytes].concat();
        let tail: &[u8] = text.utf8_chunks().last().map_or(&[], |chunk| chunk.invalid());
        let is_cut = std::str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let rest: Vec<u8> = text.split_off(text.len() - if is_cut { tail.len() } else { 0 });
        screen::write(console, &String::from_utf8_lossy(&text))?;
        *partial = rest;
        Ok(bytes.len())
    }

    /// Nothing signals that a pipe in `PIPE_NOWAIT` mode has room.
    pub(crate) fn await_room(&self, refusals: u32) -> io::Result<()> {
        back_off(refusals);
        Ok(())
    }

    /// A socket, and a pipe whose server has disconnected, have errors of their own for that.
    pub(crate) fn as_broken_pipe(&self, error: io::Error) -> io::Error {
        let is_reset =
            matches!(error_code(&error), ERROR_NETNAME_DELETED | ERROR_CONNECTION_ABORTED);
        if is_reset || pipe::is_end(&error) { pipe::broken() } else { error }
    }
}

/// A process has one console, however often it has opened it.
pub(crate) fn is_one_stream(one: &impl AsHandle, other: &impl AsHandle) -> bool {
    let one = one.as_handle();
    let other = other.as_handle();
    is_same_object(one, other) || is_console(one) && is_console(other)
}

fn is_console(stream: BorrowedHandle<'_>) -> bool {
    console::mode(stream).is_ok()
}
