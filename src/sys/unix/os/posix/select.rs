//! One `select`, for descriptors of any number.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use rustix::event::{FdSetElement, FdSetIter, fd_set_insert, fd_set_num_elements};
use rustix::io::Errno;

use super::{READ, WRITE};
use crate::sys::unix::os::terms::{Directions, timespec};

/// Those that are ready, in order, once for each direction. Unless the timeout is zero, it can
/// return early with none. One closed descriptor fails it as a whole.
pub(super) fn select(
    wanted: impl Iterator<Item = (RawFd, Directions)> + Clone,
    timeout: Option<Duration>,
) -> io::Result<Vec<(RawFd, Directions)>> {
    let end: RawFd = wanted.clone().map(|(fd, _)| fd).max().unwrap_or(0) + 1;
    let mut sets = [(); 2].map(|()| vec![FdSetElement::default(); fd_set_num_elements(0, end)]);
    for (fd, directions) in wanted {
        for at in (0..2).filter(|&at| directions[at]) {
            fd_set_insert(&mut sets[at], fd);
        }
    }
    let [read, write] = &mut sets;
    let limit = timeout.map(timespec);
    loop {
        // SAFETY: both sets are big enough for `end`, and hold open descriptors, except that of a
        // forgotten wait. rustix only passes the numbers on, and the kernel rejects that one.
        match unsafe { rustix::event::select(end, Some(read), Some(write), None, limit.as_ref()) } {
            Err(Errno::INTR) if timeout == Some(Duration::ZERO) => {}
            Ok(0) | Err(Errno::INTR) => return Ok(Vec::new()),
            Ok(_) => break,
            Err(error) => return Err(error.into()),
        }
    }
    let mut ready: Vec<(RawFd, Directions)> = FdSetIter::new(read).map(|fd| (fd, READ)).collect();
    ready.extend(FdSetIter::new(write).map(|fd| (fd, WRITE)));
    ready.sort_unstable();
    Ok(ready)
}

/// Returns `EBADF` for a closed descriptor that `select` would miss, since it silently skips
/// numbers beyond the process's table.
pub(super) fn check_numbers(mut fds: impl Iterator<Item = RawFd> + Clone) -> io::Result<()> {
    const SMALLEST_TABLE: RawFd = 20;
    let highest: RawFd = fds.clone().max().unwrap_or(0);
    if fds.any(|fd| fd < 0) || highest >= SMALLEST_TABLE && !is_open(highest) {
        return Err(Errno::BADF.into());
    }
    Ok(())
}

pub(super) fn is_open(fd: RawFd) -> bool {
    // SAFETY: it only reads a flag, and the kernel checks the number.
    unsafe { libc::fcntl(fd, libc::F_GETFD) >= 0 }
}
