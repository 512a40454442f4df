//! Retrying a call that returned `WouldBlock`, once its source is signaled.

use std::io;
use std::task::{Context, Poll, ready};

use crate::budget::Budget;
use crate::engine::AsyncWait;
use crate::handle::Handle;
use crate::sys::{Deadline, OwnedObject};

pub(super) fn blocking<T>(
    wait: impl Fn() -> io::Result<()>,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => wait()?,
            result => return result,
        }
    }
}

/// The wait that a pending poll leaves behind.
#[derive(Default)]
pub(super) struct Retry {
    wait: AsyncWait,
    budget: Budget,
}

impl Retry {
    /// For a source that wakes the task by itself.
    pub(super) fn spend<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.budget.spend(cx, || true, poll)
    }

    /// Lets the executor do other work first, if `is_due` says so. A background thread wakes the
    /// task, because some executors run no timers while a task keeps waking itself.
    pub(super) fn poll_yield(
        &mut self,
        cx: &mut Context<'_>,
        is_due: impl FnOnce() -> bool,
    ) -> Poll<()> {
        // If that thread fails or cannot start, the only harm is that the task does not yield.
        let _ = ready!(self.wait.poll_hint(cx.waker()));
        if is_due() {
            let nothing: [Handle<'_>; 0] = [];
            let _ = ready!(self.wait.start(&nothing, Deadline::Now, cx.waker()));
        }
        Poll::Ready(())
    }

    pub(super) fn poll<T, const COUNT: usize>(
        &mut self,
        cx: &mut Context<'_>,
        sources: impl Fn() -> io::Result<[OwnedObject; COUNT]>,
        mut attempt: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        let Self { wait, budget } = self;
        let attempts = |cx: &mut Context<'_>| loop {
            // The attempt shows whether the source is ready, so the wait need not check first.
            ready!(wait.poll_hint(cx.waker()))?;
            match attempt() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
            ready!(wait.start(&sources()?, Deadline::Never, cx.waker()))?;
        };
        budget.spend(cx, || true, attempts)
    }
}
