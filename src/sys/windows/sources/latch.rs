//! An event that is set from `raise` until `clear`, and that a woken wait checks again.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::sys::sync::atomic::{AtomicBool, Ordering};
use crate::sys::windows::kernel;
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};
use crate::sys::windows::wait::pool;
use crate::sys::{Owner, Wakeups, error};

#[derive(Clone)]
pub(crate) struct Latch {
    owned: OwnedObject,
    state: Arc<State>,
}

/// Whenever the event is set, so is `is_raised`.
struct State {
    event: OwnedHandle,
    is_raised: AtomicBool,
    /// How many waits and sets refer to it.
    watchers: AtomicUsize,
    /// Only a thread of ours can raise it.
    needs_threads: bool,
}

/// What waits and sets refer to.
struct View {
    state: Arc<State>,
    _owner: Option<Owner>,
}

impl Latch {
    pub(crate) fn new() -> io::Result<Self> {
        Self::create(true)
    }

    pub(super) fn create(needs_threads: bool) -> io::Result<Self> {
        let state = State {
            event: kernel::create_event(true)?,
            is_raised: AtomicBool::new(false),
            watchers: AtomicUsize::new(0),
            needs_threads,
        };
        Ok(Self::of(Arc::new(state), None))
    }

    pub(crate) fn keeping(self, owner: Owner) -> Self {
        Self::of(self.state, Some(owner))
    }

    fn of(state: Arc<State>, owner: Option<Owner>) -> Self {
        Self {
            owned: OwnedObject::filtered(Arc::new(View { state: state.clone(), _owner: owner })),
            state,
        }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    pub(crate) fn raise(&self, _: &mut Wakeups) {
        self.state.is_raised.store(true, Ordering::SeqCst);
        // Setting or resetting an event that we made cannot fail.
        let _ = kernel::set_event(self.state.event.as_handle());
    }

    /// The event alone would wake a task through a waiter thread, and so after the caller's own.
    pub(crate) fn raise_promptly(&self, wakeups: &mut Wakeups) {
        if self.state.watchers.load(Ordering::SeqCst) > 0 {
            pool::announce(self.state.event.as_handle(), wakeups);
        }
        self.raise(wakeups);
    }

    pub(crate) fn clear(&self) {
        let _ = kernel::reset_event(self.state.event.as_handle());
        self.state.is_raised.store(false, Ordering::SeqCst);
    }
}

impl AsHandle for View {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.state.event.as_handle()
    }
}

impl Filter for View {
    fn is_ready(&self) -> io::Result<bool> {
        if self.state.needs_threads && kernel::process_is_exiting() {
            return Err(error::exiting());
        }
        Ok(self.state.is_raised.load(Ordering::SeqCst))
    }

    fn watch(&self) -> io::Result<()> {
        self.state.watchers.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    fn unwatch(&self) {
        self.state.watchers.fetch_sub(1, Ordering::SeqCst);
    }
}
