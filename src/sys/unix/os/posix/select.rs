//! One `select`, for descriptors of any number.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Duration;

use rustix::event::{FdSetElement, FdSetIter, fd_set_insert, fd_set_num_elements, select};
use rustix::io::Errno;

use super::is_open;
use crate::sys::Direction;
use crate::sys::unix::os::terms::{Directions, timespec};

/// Every process's table has room for this many descriptors.
const SMALLEST_TABLE: RawFd = 20;

/// The descriptors that are wanted in each direction, and after `select` those that are ready.
pub(super) struct FdSets {
    sets: [Vec<FdSetElement>; 2],
    end: RawFd,
    /// Sorted, for each direction.
    ready: [Vec<RawFd>; 2],
}

impl FdSets {
    /// `EBADF` if it can see that a descriptor is closed. `select` finds the others.
    pub(super) fn of(wanted: impl Iterator<Item = (RawFd, Direction)> + Clone) -> io::Result<Self> {
        let highest = wanted.clone().map(|(fd, _)| fd).max().unwrap_or(0);
        // `select` passes over numbers beyond the process's table without a word.
        if wanted.clone().any(|(fd, _)| fd < 0) || highest >= SMALLEST_TABLE && !is_open(highest) {
            return Err(Errno::BADF.into());
        }
        Ok(Self::of_open(wanted))
    }

    pub(super) fn of_open(wanted: impl Iterator<Item = (RawFd, Direction)> + Clone) -> Self {
        let end = wanted.clone().map(|(fd, _)| fd).max().unwrap_or(0) + 1;
        let mut sets = [(); 2].map(|()| vec![FdSetElement::default(); fd_set_num_elements(0, end)]);
        wanted.for_each(|(fd, direction)| fd_set_insert(&mut sets[direction as usize], fd));
        Self { sets, end, ready: Default::default() }
    }

    /// Unless the timeout is zero, it can return early with none. One closed descriptor fails it
    /// as a whole.
    pub(super) fn select(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let ([read, write], limit) = (&mut self.sets, timeout.map(timespec));
        loop {
            // SAFETY: both sets are big enough for `end`, and hold open descriptors, except that of
            // a forgotten wait. rustix only passes the numbers on, and the kernel refuses that one.
            match unsafe { select(self.end, Some(read), Some(write), None, limit.as_ref()) } {
                Err(Errno::INTR) if timeout == Some(Duration::ZERO) => {}
                Ok(0) | Err(Errno::INTR) => return Ok(()),
                Ok(_) => break,
                Err(error) => return Err(error.into()),
            }
        }
        self.ready = self.sets.each_ref().map(|set| FdSetIter::new(set).collect());
        Ok(())
    }

    /// A descriptor that is ready in both directions comes once for each.
    pub(super) fn ready(&self) -> impl Iterator<Item = (RawFd, Directions)> {
        let [read, write] = &self.ready;
        read.iter()
            .map(|&fd| (fd, [true, false]))
            .chain(write.iter().map(|&fd| (fd, [false, true])))
    }

    pub(super) fn is_readable(&self, fd: impl AsFd) -> bool {
        self.get(fd.as_fd().as_raw_fd())[Direction::Read as usize]
    }

    pub(super) fn get(&self, fd: RawFd) -> Directions {
        self.ready.each_ref().map(|ready| ready.binary_search(&fd).is_ok())
    }
}
