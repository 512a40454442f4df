//! A manual-reset event that is set a moment after its cause, such as a caught signal or a child's
//! exit. A wait that must not miss that cause asks the event's trigger.

use std::os::fd::BorrowedFd;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::counter::Counter;

pub(crate) struct LateEvent {
    pub(crate) counter: Arc<Counter>,
    pub(crate) trigger: Box<dyn Trigger>,
}

/// What causes a late event.
pub(crate) trait Trigger: Send + Sync + RefUnwindSafe + std::panic::UnwindSafe {
    /// `None` if a background thread sets the event. Otherwise waits have to watch this descriptor,
    /// and call `is_raised` when it is readable.
    fn fd(&self) -> Option<BorrowedFd<'_>>;

    /// Checks the cause now. True if `counter` is signaled, or is about to be.
    fn is_raised(&self, counter: &Counter) -> bool;
}
