//! The array for one kernel wait.

use std::io;
use std::os::windows::io::BorrowedHandle;

use crate::sys::windows::kernel::{self, Mode, Woken, handle::value};
use crate::sys::{Deadline, MAX_OBJECTS, Winner};

/// The index that a message is reported by.
pub(crate) const MESSAGE: usize = MAX_OBJECTS;

/// Without these, comparing each of 64 handles with all before it is most of what a wait adds to the
/// kernel's time.
const BUCKETS: usize = 256;

/// Leaves out repeats, which Win32 forbids, and reports each handle by the caller's own index.
pub(crate) struct List<'a> {
    handles: [BorrowedHandle<'a>; MAX_OBJECTS],
    indexes: [u8; MAX_OBJECTS],
    len: usize,
    /// Marks the buckets that the listed handles fall into. A handle in an unmarked one is new.
    is_bucket_used: [bool; BUCKETS],
}

impl<'a> List<'a> {
    pub(crate) fn new() -> Self {
        // SAFETY: a borrowed handle may be null.
        let unused = unsafe { BorrowedHandle::borrow_raw(std::ptr::null_mut()) };
        Self {
            handles: [unused; MAX_OBJECTS],
            indexes: [0; MAX_OBJECTS],
            len: 0,
            is_bucket_used: [false; BUCKETS],
        }
    }

    pub(crate) fn push(&mut self, index: usize, handle: BorrowedHandle<'a>) {
        // A handle's value is a multiple of 4.
        let bucket: usize = value(handle) / 4 % BUCKETS;
        let may_be_listed: bool = std::mem::replace(&mut self.is_bucket_used[bucket], true);
        let is_same = |&listed: &BorrowedHandle<'_>| value(listed) == value(handle);
        if may_be_listed && self.handles[..self.len].iter().any(is_same) {
            return;
        }
        self.handles[self.len] = handle;
        self.indexes[self.len] = index as u8;
        self.len += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn wait_once(&self, deadline: Deadline, mode: Mode) -> io::Result<Woken> {
        let mut woken = kernel::wait(&self.handles[..self.len], deadline, mode)?;
        if let Woken::Object(winner) = &mut woken {
            let listed = self.indexes[..self.len].get(winner.index);
            winner.index = listed.map_or(MESSAGE, |&index| index.into());
        }
        Ok(woken)
    }

    /// Waits at least once, and never times out before the deadline.
    pub(crate) fn wait(&self, deadline: Deadline, mode: Mode) -> io::Result<Option<Winner>> {
        loop {
            match self.wait_once(deadline, mode)? {
                Woken::Object(winner) => return Ok(Some(winner)),
                _ if deadline.has_passed() => return Ok(None),
                _ => {}
            }
        }
    }
}
