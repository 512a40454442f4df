//! The array for one kernel wait.

use std::io;
use std::os::windows::io::BorrowedHandle;

use crate::sys::windows::kernel::{self, Mode, Woken, handle};
use crate::sys::{Deadline, MAX_OBJECTS, Winner};

/// The index that a message is reported by.
pub(crate) const MESSAGE: usize = MAX_OBJECTS;

/// Leaves out repeats, which Win32 forbids, and reports each handle by the caller's own index.
///
/// It does not borrow the handles, so that a waiter can use it outside the pool's lock. Whoever
/// fills it keeps them open.
pub(crate) struct List {
    values: [usize; MAX_OBJECTS],
    indexes: [u8; MAX_OBJECTS],
    len: usize,
}

impl List {
    pub(crate) fn new() -> Self {
        Self { values: [0; MAX_OBJECTS], indexes: [0; MAX_OBJECTS], len: 0 }
    }

    pub(crate) fn push(&mut self, index: usize, handle: BorrowedHandle<'_>) {
        let value = handle::value(handle);
        if self.values[..self.len].contains(&value) {
            return;
        }
        self.values[self.len] = value;
        self.indexes[self.len] = index as u8;
        self.len += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn wait_once(&self, deadline: Deadline, mode: Mode) -> io::Result<Woken> {
        let mut woken = kernel::wait(&self.values[..self.len], deadline, mode)?;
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
