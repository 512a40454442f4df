//! What writing to standard output or standard error needs beyond std.

use std::io::{self, ErrorKind};
use std::os::windows::io::AsHandle;

use windows_sys::Win32::Foundation::ERROR_NETNAME_DELETED;

use crate::sys::background::back_off;
use crate::sys::windows::kernel::error::error_code;
use crate::sys::windows::kernel::pipe;

/// A pipe in `PIPE_NOWAIT` mode refuses a write that does not fit whole. This much fits any usual one.
const SHORT_WRITE: usize = 512;

/// Sleeps, and tells how much to offer the stream at most. Nothing signals that a pipe in
/// `PIPE_NOWAIT` mode has room.
pub(crate) fn await_room(_: &impl AsHandle, refusals: u32) -> io::Result<usize> {
    back_off(refusals);
    Ok(SHORT_WRITE)
}

/// A socket, and a pipe whose server has disconnected, have errors of their own for that.
pub(crate) fn as_broken_pipe(_: &impl AsHandle, error: io::Error) -> io::Error {
    let is_reset =
        matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted);
    if is_reset || error_code(&error) == ERROR_NETNAME_DELETED || pipe::is_end(&error) {
        pipe::broken()
    } else {
        error
    }
}
