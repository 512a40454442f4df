use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::handler::{self, Handler};
use crate::sys::contract::SignalHandler;
use crate::sys::unix::wait::counter::{Counter, CounterKind};
use crate::sys::unix::wait::late_event::{LateEvent, Trigger};
use crate::sys::unix::wait::object::BorrowedObject;
use crate::sys::{Owner, Raiser, Wakeups};

/// Signaled from `raise` until `clear`. The signal handler cannot raise it directly, so a wait for
/// a catcher's latch also watches the handler's notifier: see `handler`.
#[derive(Clone)]
pub(crate) struct Latch(Arc<LateEvent>, Raiser);

struct FromRaiser {
    raiser: Raiser,
    _owner: Option<Owner>,
}

impl Trigger for FromRaiser {
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        handler::notifier().filter(|_| self.raiser == Raiser::Handler)
    }

    fn is_raised(&self, counter: &Counter) -> bool {
        if self.raiser == Raiser::Handler {
            Handler::deliver_pending();
        }
        counter.is_signaled()
    }
}

impl Latch {
    pub(crate) fn new(raiser: Raiser) -> io::Result<Self> {
        Ok(Self::of(Counter::new(CounterKind::ManualReset, 0), raiser, None))
    }

    /// The same latch, whose waits and sets keep `owner` alive.
    pub(crate) fn keeping(self, owner: Owner) -> Self {
        Self::of(Arc::clone(&self.0.counter), self.1, Some(owner))
    }

    fn of(counter: Arc<Counter>, raiser: Raiser, _owner: Option<Owner>) -> Self {
        Self(
            Arc::new(LateEvent { counter, trigger: Box::new(FromRaiser { raiser, _owner }) }),
            raiser,
        )
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::LateEvent(&self.0)
    }

    pub(crate) fn raise(&self, wakeups: &mut Wakeups) {
        let _ = self.0.counter.raise_and_gather(1, wakeups); // Only a semaphore can refuse.
    }

    pub(crate) fn clear(&self) {
        self.0.counter.reset();
    }
}
