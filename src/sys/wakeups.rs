//! Waking tasks and threads. Wakers are gathered under a lock, and run after it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::Deadline;
use super::sync::{Condvar, Mutex, lock, per_thread, wait_until};

/// A task or a thread to wake. If waking or dropping its waker panics, the panic is caught.
pub(crate) struct Sleeper {
    /// `None` once woken.
    waker: Option<Waker>,
    is_task: bool,
}

impl Sleeper {
    /// With a caller's waker, which may do anything.
    pub(crate) fn task(waker: &Waker) -> Self {
        Self { waker: Some(waker.clone()), is_task: true }
    }

    /// With a waker of our own that runs no caller's code, such as a blocked thread's.
    pub(crate) fn own(waker: Waker) -> Self {
        Self { waker: Some(waker), is_task: false }
    }

    pub(crate) fn is_task(&self) -> bool {
        self.is_task
    }

    pub(crate) fn will_wake(&self, other: &Waker) -> bool {
        self.waker.as_ref().is_some_and(|waker| waker.will_wake(other))
    }

    /// Call with no lock held: a waker may poll or drop its future.
    pub(crate) fn wake(mut self) {
        let wake = if self.is_task { wake_in_constant_stack } else { Waker::wake };
        if let Some(waker) = self.waker.take() {
            wake(waker);
        }
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        contain_panic(|| drop(self.waker.take()));
    }
}

/// Sleepers to wake once a lock is released.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups(Vec<Sleeper>);

per_thread! {
    /// `Some` while this thread runs a task's waker: the wakers to run after it. It has no
    /// destructor, so it works inside those of other thread-locals.
    static POSTPONED: RefCell<Option<ManuallyDrop<VecDeque<Waker>>>> = RefCell::new(None);
}

impl Wakeups {
    pub(crate) fn add(&mut self, sleeper: Option<Sleeper>) {
        if let Some(sleeper) = sleeper {
            self.0.push(sleeper);
        }
    }

    #[cfg(windows)]
    pub(crate) fn has_task(&self) -> bool {
        self.0.iter().any(Sleeper::is_task)
    }

    /// Call with no lock held. Threads go first, since a task's waker may block.
    pub(crate) fn run(mut self) {
        self.0.sort_by_key(Sleeper::is_task);
        for sleeper in self.0 {
            sleeper.wake();
        }
    }
}

/// The panic hook has reported it, and the other waits must go on.
fn contain_panic(callers_code: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(callers_code)) {
        // Dropping the payload can panic too.
        catch_unwind(AssertUnwindSafe(|| drop(panic))).unwrap_or_else(mem::forget);
    }
}

/// A waker can signal an object, which wakes the next task, and so on for thousands of tasks.
/// So a wake from inside a waker waits until that one has returned.
fn wake_in_constant_stack(waker: Waker) {
    let mut next = Some(waker);
    let _ = POSTPONED.try_with(|postponed| match &mut *postponed.borrow_mut() {
        Some(queue) => {
            if let Some(waker) = next.take() {
                queue.push_back(waker);
            }
        }
        none => *none = Some(ManuallyDrop::default()),
    });
    while let Some(waker) = next {
        contain_panic(|| waker.wake());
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

/// A waker for a blocked thread. `thread::park` would swallow the caller's own unparks.
#[derive(Default)]
pub(crate) struct Parker {
    woken: Mutex<bool>,
    changed: Condvar,
}

impl Parker {
    pub(crate) fn sleeper(self: &Arc<Self>) -> Sleeper {
        Sleeper::own(Arc::clone(self).into())
    }

    /// Returns at the deadline or after a wake, which may be left over from an earlier use.
    pub(crate) fn park(&self, deadline: Deadline) {
        *wait_until(&self.changed, lock(&self.woken), deadline, |woken| *woken) = false;
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *lock(&self.woken) = true;
        self.changed.notify_one();
    }
}
