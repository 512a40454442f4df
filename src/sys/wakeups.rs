//! Wakers are gathered under a lock and run after it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

use super::sync::per_thread;

/// Someone to wake.
pub(crate) enum Sleeper {
    /// A caller's waker, which may do anything.
    Task(Waker),
    /// Our own waker for a blocked thread, which runs no caller's code.
    Thread(Waker),
}

/// Sleepers to wake once a lock is released. Most signals wake one, which needs no allocation.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups {
    first: Option<Sleeper>,
    rest: Vec<Sleeper>,
}

per_thread! {
    /// `Some` while this thread runs a task's waker: the wakers to run after it. It has no
    /// destructor, so it works inside those of other thread-locals.
    static POSTPONED: RefCell<Option<ManuallyDrop<VecDeque<Waker>>>> = RefCell::new(None);
}

impl Wakeups {
    pub(crate) fn add(&mut self, sleeper: Option<Sleeper>) {
        match self.first {
            None => self.first = sleeper,
            Some(_) => self.rest.extend(sleeper),
        }
    }

    #[cfg(windows)]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Call with no lock held: a waker may poll or drop its future.
    pub(crate) fn run(self) {
        for sleeper in self.first.into_iter().chain(self.rest) {
            match sleeper {
                Sleeper::Task(waker) => wake_in_constant_stack(waker),
                Sleeper::Thread(waker) => waker.wake(),
            }
        }
    }
}

/// A waker can signal an object, which wakes the next task, and so on for thousands of tasks.
/// So a wake from inside a waker waits until that one has returned.
fn wake_in_constant_stack(waker: Waker) {
    let mut next = Some(waker);
    let _ = POSTPONED.try_with(|postponed| match &mut *postponed.borrow_mut() {
        Some(queue) => queue.extend(next.take()),
        none => *none = Some(ManuallyDrop::default()),
    });
    while let Some(waker) = next {
        // The panic hook has reported it, and the other waits must go on.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| waker.wake())) {
            // Dropping the payload can panic too.
            catch_unwind(AssertUnwindSafe(|| drop(panic))).unwrap_or_else(mem::forget);
        }
        next = POSTPONED.try_with(pop_or_finish).ok().flatten();
    }
}

fn pop_or_finish(postponed: &RefCell<Option<ManuallyDrop<VecDeque<Waker>>>>) -> Option<Waker> {
    let mut postponed = postponed.borrow_mut();
    let next = postponed.as_mut()?.pop_front();
    if next.is_none() {
        drop(postponed.take().map(ManuallyDrop::into_inner));
    }
    next
}
