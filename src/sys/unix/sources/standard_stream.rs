//! Writing to standard output or standard error, past std's buffer.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{FileType, Stat, fstat};
use rustix::io::Errno;
use rustix::net::{getpeername, getsockname};

use super::input::has_hung_up;
use crate::sys::Direction;
use crate::sys::deadline::back_off;
use crate::sys::unix::os;

pub(crate) struct StandardStream<W>(W);

impl<W: AsFd> StandardStream<W> {
    pub(crate) fn new(stream: W) -> io::Result<Self> {
        Ok(Self(stream))
    }

    pub(crate) fn write_once(&self, bytes: &[u8]) -> io::Result<usize> {
        match rustix::io::write(&self.0, bytes) {
            Err(Errno::BADF) => Ok(bytes.len()),
            written => Ok(written?),
        }
    }

    pub(crate) fn await_room(&self, refusals: u32) -> io::Result<()> {
        // gVisor and macOS can call a pipe writable and still fail the write with `EAGAIN`.
        if refusals > 0 {
            back_off(refusals);
        }
        os::poll([(0, self.0.as_fd(), Direction::Write)].into_iter(), None).map(drop)
    }

    /// A socket and a terminal have errors of their own for a reader that has closed its end.
    pub(crate) fn as_broken_pipe(&self, error: io::Error) -> io::Error {
        match Errno::from_io_error(&error) {
            Some(Errno::CONNRESET | Errno::NOTCONN) => Errno::PIPE.into(),
            Some(Errno::IO | Errno::NXIO) if has_hung_up(self.0.as_fd()) => Errno::PIPE.into(),
            _ => error,
        }
    }
}

pub(crate) fn is_one_stream(one: &impl AsFd, other: &impl AsFd) -> bool {
    let identity = |stream: BorrowedFd<'_>| {
        let status: Stat = fstat(stream).ok()?;
        // On macOS and FreeBSD every TCP socket has the same device and inode.
        let is_socket: bool = FileType::from_raw_mode(status.st_mode).is_socket();
        let addresses = is_socket.then(|| (getsockname(stream).ok(), getpeername(stream).ok()));
        Some((status.st_dev, status.st_ino, addresses))
    };
    identity(one.as_fd()).is_some_and(|it| Some(it) == identity(other.as_fd()))
}
