//! A pipe's writing end. Windows has no write readiness, so a write blocks.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use windows_sys::Win32::Foundation::ERROR_PIPE_LISTENING;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, FILE_WRITE_DATA};

use crate::sys::error::{not_an_output_pipe, not_writable};
use crate::sys::windows::kernel::classify::Basics;
use crate::sys::windows::kernel::error::error_code;
use crate::sys::windows::kernel::file::{self, File};
use crate::sys::windows::kernel::handle::check_real;
use crate::sys::windows::kernel::pipe;
use crate::sys::windows::wait::object::OwnedObject;

pub(crate) struct PipeEnd(File);

impl PipeEnd {
    pub(crate) fn new(handle: OwnedHandle) -> io::Result<Self> {
        let end = handle.as_handle();
        check_real(end)?;
        if file::type_of(end)? != FILE_TYPE_PIPE || !pipe::may_be_connected(end) {
            return Err(not_an_output_pipe("it is not a connected Win32 pipe"));
        }
        // A handle that may only write, such as a `ChildStdin`, cannot be asked for its direction.
        if Basics::of(end)?.rights & FILE_WRITE_DATA == 0 {
            return Err(not_writable());
        }
        if pipe::never_waits(end) {
            return Err(never_waits());
        }
        File::new(handle).map(Self)
    }

    pub(crate) fn readiness(&self) -> Option<OwnedObject> {
        None
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            // It ends early only if somebody has put the pipe in `PIPE_NOWAIT` mode.
            Ok(count) if count < bytes.len() => Err(never_waits()),
            Err(error) if pipe::is_end(&error) => Err(pipe::broken()),
            // `new` cannot ask a handle that may only write.
            Err(error) if error_code(&error) == ERROR_PIPE_LISTENING => {
                Err(not_an_output_pipe("no client had connected to the pipe"))
            }
            result => result,
        }
    }
}

fn never_waits() -> io::Error {
    not_an_output_pipe("the pipe is in PIPE_NOWAIT mode")
}
