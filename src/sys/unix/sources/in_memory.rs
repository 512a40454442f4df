//! Events, semaphores, timers and latches, which live in memory.

use std::io;
use std::sync::Arc;

use crate::sys::unix::wait::counter::{Counter, CounterKind};
use crate::sys::unix::wait::late_event::{LateEvent, Trigger};
use crate::sys::unix::wait::object::BorrowedObject;
use crate::sys::unix::wait::timer::DueTime;
use crate::sys::{Deadline, Owner, Wakeups};

#[derive(Clone)]
pub(crate) struct Event(Arc<Counter>);

impl Event {
    pub(crate) fn manual_reset() -> io::Result<Self> {
        Ok(Self(Counter::new(CounterKind::ManualReset, 0)))
    }

    pub(crate) fn auto_reset() -> io::Result<Self> {
        Ok(Self(Counter::new(CounterKind::AutoReset, 0)))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::Counter(&self.0)
    }

    pub(crate) fn set(&self) -> io::Result<()> {
        self.0.raise(1).map(drop)
    }

    pub(crate) fn reset(&self) -> io::Result<()> {
        self.0.reset();
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Semaphore(Arc<Counter>);

impl Semaphore {
    pub(crate) fn new(initial: u32, max: u32) -> io::Result<Self> {
        Ok(Self(Counter::new(CounterKind::Semaphore { max }, initial)))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::Counter(&self.0)
    }

    pub(crate) fn release(&self, count: u32) -> io::Result<u32> {
        self.0.raise(count)
    }
}

#[derive(Clone)]
pub(crate) struct Timer(Arc<DueTime>);

impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(DueTime::never()))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::Timer(&self.0)
    }

    /// Clears the signal until `due`.
    pub(crate) fn arm(&self, due: Deadline) -> io::Result<()> {
        self.0.set(due);
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Latch(Arc<LateEvent>);

impl Latch {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self::with_trigger(()))
    }

    pub(super) fn with_trigger(trigger: impl Trigger + 'static) -> Self {
        Self(LateEvent::new(Counter::new(CounterKind::ManualReset, 0), trigger))
    }

    pub(crate) fn keeping(self, owner: Owner) -> Self {
        Self(self.0.keeping(owner))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::LateEvent(&self.0)
    }

    pub(crate) fn raise(&self, wakeups: &mut Wakeups) {
        let _ = self.0.counter.raise_and_gather(1, wakeups); // It can fail only for a semaphore.
    }

    pub(crate) fn raise_promptly(&self, wakeups: &mut Wakeups) {
        self.raise(wakeups);
    }

    pub(crate) fn clear(&self) {
        self.0.counter.reset();
    }
}
