//! The array for one kernel wait.

use std::io;
use std::os::windows::io::BorrowedHandle;

use crate::sys::windows::kernel::{self, Mode, Woken, handle::value};
use crate::sys::{Deadline, MAX_OBJECTS, Winner};

/// The index that a message is reported by.
pub(crate) const MESSAGE: usize = MAX_OBJECTS;

/// Leaves out repeats, which Win32 forbids, and reports each handle by the caller's own index.
pub(crate) struct List<'a> {
    handles: [BorrowedHandle<'a>; MAX_OBJECTS],
    indexes: [u8; MAX_OBJECTS],
    len: usize,
}

impl<'a> List<'a> {
    pub(crate) fn new() -> Self {
        // SAFETY: a borrowed handle may be null.
        let unused = unsafe { BorrowedHandle::borrow_raw(std::ptr::null_mut()) };
        Self { handles: [unused; MAX_OBJECTS], indexes: [0; MAX_OBJECTS], len: 0 }
    }

    pub(crate) fn push(&mut self, index: usize, handle: BorrowedHandle<'a>) {
        if !self.handles[..self.len].iter().any(|&listed| value(listed) == value(handle)) {
            (self.handles[self.len], self.indexes[self.len]) = (handle, index as u8);
            self.len += 1;
        }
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

    /// Waits at least once, and never gives up before the deadline.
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
