//! A manual-reset waitable timer, filtered by the clock: the kernel's can be a tick off.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;

use crate::sys::Deadline;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::timer::{self, LONGEST_DELAY};
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};

#[derive(Clone)]
pub(crate) struct Timer {
    owned: OwnedObject,
    clocked: Arc<Clocked>,
}

struct Clocked {
    handle: OwnedHandle,
    due: Mutex<Deadline>,
}

impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        let handle = timer::create()?;
        let clocked = Arc::new(Clocked { handle, due: Mutex::new(Deadline::Never) });
        Ok(Self { owned: OwnedObject::filtered(clocked.clone()), clocked })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    /// Clears the signal until `due`.
    pub(crate) fn arm(&self, due: Deadline) -> io::Result<()> {
        let mut current = lock_if_alive(&self.clocked.due)?;
        self.clocked.arm(due).map(|()| *current = due)
    }
}

impl Clocked {
    /// A stopped timer is armed for the longest delay, since cancelling it would leave it signaled.
    fn arm(&self, due: Deadline) -> io::Result<()> {
        timer::set(self.handle.as_handle(), due.remaining().unwrap_or(LONGEST_DELAY))
    }
}

impl AsHandle for Clocked {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

impl Filter for Clocked {
    fn is_ready(&self) -> io::Result<bool> {
        Ok(lock_if_alive(&self.due)?.has_passed())
    }

    fn is_ready_after_wake(&self) -> io::Result<bool> {
        let due = lock_if_alive(&self.due)?;
        if due.has_passed() { Ok(true) } else { self.arm(*due).map(|()| false) }
    }
}
