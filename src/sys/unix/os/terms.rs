//! The types that both Unix back ends use to ask about descriptors.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::Timespec;

use crate::sys::Direction;

/// For each direction, whether it is wanted, or whether it is ready.
pub(crate) type Directions = [bool; 2];
pub(crate) const NEITHER: Directions = [false; 2];

/// A descriptor in a list, with its index there.
pub(crate) type Listed<'a> = (usize, BorrowedFd<'a>, Direction);

/// One bit for each index of a list, and one more for a notifier.
pub(crate) type Mask = u128;

/// How many events one call fetches into a buffer on the stack.
pub(crate) const BATCH: usize = 256;

/// At most 68 years, which is all that a 32-bit kernel may take.
pub(crate) fn timespec(duration: Duration) -> Timespec {
    let tv_sec = i32::try_from(duration.as_secs()).unwrap_or(i32::MAX).into();
    Timespec { tv_sec, tv_nsec: duration.subsec_nanos().into() }
}

/// Every descriptor that we make goes through this. If the program has closed a standard stream, a
/// new descriptor gets that number, and would be read, written or replaced as that stream.
pub(crate) fn above_standard_streams(fd: OwnedFd) -> io::Result<OwnedFd> {
    const FIRST_FREE: i32 = 3;
    if fd.as_raw_fd() >= FIRST_FREE {
        return Ok(fd);
    }
    Ok(rustix::io::fcntl_dupfd_cloexec(fd, FIRST_FREE)?)
}
