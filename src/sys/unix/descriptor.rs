//! The descriptors of the crate's own sources, and the terms in which the seam is asked about any.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::Timespec;

use super::input::SocketReader;
use super::seam;
use crate::sys::{Direction, Owner};

/// For each direction, whether it is wanted, or whether it is ready.
pub(crate) type Directions = [bool; 2];

/// A descriptor in a list, with its index there.
pub(crate) type Listed<'a> = (usize, BorrowedFd<'a>, Direction);

/// One bit for each index of a list, and one more for a doorbell.
pub(crate) type Mask = u128;

pub(crate) struct Descriptor {
    number: RawFd,
    _owner: Owner,
    /// For the `Input` of a socket.
    pub(super) socket: Option<SocketReader>,
}

impl Descriptor {
    pub(crate) fn new(fd: OwnedFd) -> Self {
        Self { number: fd.as_raw_fd(), _owner: Arc::new(fd), socket: None }
    }

    pub(super) fn kept_open_by(fd: BorrowedFd<'_>, owner: Owner) -> Self {
        Self { number: fd.as_raw_fd(), _owner: owner, socket: None }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the owner keeps it open.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }
}

pub(super) fn is_ready(fd: BorrowedFd<'_>, direction: Direction) -> io::Result<bool> {
    Ok(seam::poll([(0, fd, direction)].into_iter(), Some(Duration::ZERO))? != 0)
}

/// At most 68 years, which is all that a 32-bit kernel may take.
pub(super) fn timespec(duration: Duration) -> Timespec {
    let tv_sec = i32::try_from(duration.as_secs()).unwrap_or(i32::MAX).into();
    Timespec { tv_sec, tv_nsec: duration.subsec_nanos().into() }
}
