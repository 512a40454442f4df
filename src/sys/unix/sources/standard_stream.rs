//! What writing to standard output or standard error needs beyond std.

use std::io;
use std::os::fd::AsFd;

use rustix::io::Errno;

use super::input::has_hung_up;
use crate::sys::Direction;
use crate::sys::unix::os;

/// Blocks until a non-blocking stream may have room, and tells how much to offer it at most.
pub(crate) fn await_room(stream: &impl AsFd, _refusals: u32) -> io::Result<usize> {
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
