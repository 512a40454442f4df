//! A manual-reset event whose news takes a moment to arrive, such as a caught signal.

use std::os::fd::BorrowedFd;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::counter::Counter;

pub(crate) struct LateEvent {
    pub(crate) counter: Arc<Counter>,
    pub(crate) trigger: Box<dyn Trigger>,
}

/// Where a late event's news comes from.
pub(crate) trait Trigger: Send + Sync + RefUnwindSafe + std::panic::UnwindSafe {
    /// A descriptor that is readable when there may be news, if no thread will bring that.
    fn fd(&self) -> Option<BorrowedFd<'_>>;

    /// Asks now. True if `counter` is signaled, or is about to be.
    fn is_raised(&self, counter: &Counter) -> bool;
}
