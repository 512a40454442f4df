//! What writing to standard output or standard error needs beyond std.

use std::io;
use std::os::fd::AsFd;

use rustix::io::Errno;

use super::input::has_hung_up;
use crate::sys::Direction;
use crate::sys::background::back_off;
use crate::sys::unix::os;

/// Blocks until a non-blocking stream may have room, and tells how much to offer it at most.
pub(crate) fn await_room(stream: &impl AsFd, refusals: u32) -> io::Result<usize> {
    // gVisor and macOS can call a pipe writable and still refuse the write. We cannot make that
    // smaller, since it may come from std's buffer.
    if refusals > 0 {
        back_off(refusals);
    }
    os::poll([(0, stream.as_fd(), Direction::Write)].into_iter(), None).map(|_| usize::MAX)
}

/// A socket and a terminal have errors of their own for a reader that has gone.
pub(crate) fn as_broken_pipe(stream: &impl AsFd, error: io::Error) -> io::Error {
    match Errno::from_io_error(&error) {
        Some(Errno::CONNRESET | Errno::NOTCONN) => Errno::PIPE.into(),
        Some(Errno::IO | Errno::NXIO) if has_hung_up(stream.as_fd()) => Errno::PIPE.into(),
        _ => error,
    }
}
