//! The descriptors of the crate's own sources.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::{AssertUnwindSafe, RefUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::counter::Counter;
use crate::sys::unix::os;
use crate::sys::{Direction, Owner, Wakeups};

/// Filters a descriptor that can be readable although a read would block.
pub(crate) trait Filter: Send + Sync + RefUnwindSafe {
    /// Whether there is data, the end or an error. If not, it stops being readable.
    fn has_answer(&self, fd: BorrowedFd<'_>, wakeups: &mut Wakeups) -> bool;
}

pub(crate) struct Descriptor {
    number: RawFd,
    _owner: Owner,
    pub(crate) filter: Option<Arc<dyn Filter>>,
    /// While this is set, the source is signaled whatever the descriptor says: see `kept`.
    pub(crate) kept: Option<Arc<Counter>>,
}

impl Descriptor {
    pub(crate) fn new(owner: impl AsFd + Send + Sync + 'static) -> Self {
        // Waits only keep it alive, and never look inside.
        let owner = Arc::new(AssertUnwindSafe(owner));
        Self { number: owner.0.as_fd().as_raw_fd(), _owner: owner, filter: None, kept: None }
    }

    pub(crate) fn holds_answer(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.is_signaled())
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the owner has lent it, and since then has been neither moved, changed nor dropped.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }
}

pub(crate) fn is_ready(fd: BorrowedFd<'_>, direction: Direction) -> io::Result<bool> {
    Ok(os::poll([(0, fd, direction)].into_iter(), Some(Duration::ZERO))? != 0)
}
