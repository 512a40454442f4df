//! A manual-reset event that is set a moment after its cause, such as a caught signal or a child's
//! exit. A wait that must not miss that cause asks the event's trigger.

use std::os::fd::BorrowedFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::counter::Counter;
use crate::sys::Owner;

#[derive(Clone)]
pub(crate) struct LateEvent {
    pub(crate) counter: Arc<Counter>,
    pub(crate) trigger: Arc<dyn Trigger>,
    _owner: Option<Owner>,
}

/// What causes a late event. `()` stands for a cause that sets the event itself.
pub(crate) trait Trigger: Send + Sync + RefUnwindSafe + UnwindSafe {
    /// `None` if a background thread sets the event. Otherwise waits have to watch this descriptor,
    /// and call `is_raised` when it is readable.
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Checks the cause now. Returns true if `counter` is signaled, or is about to be.
    fn is_raised(&self, counter: &Counter) -> bool {
        counter.is_signaled()
    }
}

impl Trigger for () {}

impl LateEvent {
    pub(crate) fn new(counter: Arc<Counter>, trigger: impl Trigger + 'static) -> Arc<Self> {
        Arc::new(Self { counter, trigger: Arc::new(trigger), _owner: None })
    }

    /// The same event, whose waits and sets keep `owner` alive.
    pub(crate) fn keeping(&self, owner: Owner) -> Arc<Self> {
        Arc::new(Self { _owner: Some(owner), ..self.clone() })
    }
}
