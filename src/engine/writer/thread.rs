//! Carrying out writes, on the writer's own thread or on a caller's.
//!
//! Only one thread writes at a time. It takes std's lock before it takes a batch from the queue.
//! Otherwise a caller that held that lock would wait for a batch that could never be written.

use std::io::{self, Write};

use super::queue::{Batch, Queue};
use super::{Offset, Outlet, StdLock};
use crate::sys::deadline::{IDLE_LIFE, Limit};
use crate::sys::error::exiting;
use crate::sys::sync::{Condvar, Mutex, MutexGuard, lock, wait_until};
use crate::sys::{self, Deadline, Latch, Wakeups};

pub(super) struct Shared {
    /// Raised while the queue is empty, and changed only under the lock.
    pub(super) latch: Latch,
    pub(super) state: Mutex<State>,
    has_work: Condvar,
    write_ended: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) queue: Queue,
    /// By the outlet's number.
    pub(super) outlets: Vec<ExitRecord>,
    pub(super) has_thread: bool,
    pub(super) is_dropped: bool,
    is_writing: bool,
    /// Blocking calls that are about to write. The thread waits for them, since locks are not fair.
    callers: usize,
    /// Who sleeps on each condition variable. Notifying one is a kernel call even if nobody does.
    is_thread_idle: bool,
    awaiting_end: usize,
}

/// What the exit needs to know of an outlet. The exit does not hold the outlet itself, since that
/// would keep its pipe open.
#[derive(Clone, Default)]
pub(super) struct ExitRecord {
    pub(super) last_write: Offset,
    pub(super) timeout: Limit,
}

/// A blocking write's own bytes, which never enter the queue.
pub(super) struct Direct<'a> {
    pub(super) outlet: &'a Outlet,
    pub(super) bytes: &'a [u8],
    /// How many were written, once it has been tried.
    pub(super) written: Option<usize>,
}

impl Shared {
    pub(super) fn new(latch: Latch) -> Self {
        let state: Mutex<State> = Mutex::default();
        Self { latch, state, has_work: Condvar::new(), write_ended: Condvar::new() }
    }

    /// In an exiting process Windows has killed the other threads, with whatever locks they held.
    pub(super) fn lock_unless_exiting(&self) -> io::Result<MutexGuard<'_, State>> {
        if sys::process_is_exiting() { Err(exiting()) } else { Ok(lock(&self.state)) }
    }

    /// Releases the lock, and wakes the thread if it is idle.
    pub(super) fn unlock_and_wake(&self, mut state: MutexGuard<'_, State>) {
        let is_idle = std::mem::take(&mut state.is_thread_idle);
        drop(state);
        if is_idle {
            self.has_work.notify_one();
        }
    }

    /// Releases the lock, and wakes the threads in `wait`.
    pub(super) fn unlock_and_notify(&self, state: MutexGuard<'_, State>) {
        let is_awaited = state.awaiting_end > 0;
        drop(state);
        if is_awaited {
            self.write_ended.notify_all();
        }
    }

    /// It calls `done` whenever a write or a caller's step has ended.
    pub(super) fn wait<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        deadline: Deadline,
        done: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        state.awaiting_end += 1;
        state = wait_until(&self.write_ended, state, deadline, done);
        state.awaiting_end -= 1;
        state
    }

    /// The thread's loop. It ends after idling, or once the last `OutputPipe` is dropped.
    pub(super) fn run(&self) {
        let has_news = |state: &State| state.is_dropped || !state.queue.is_empty();
        let may_write = |state: &State| state.callers == 0 && !state.is_writing;
        loop {
            let mut state = lock(&self.state);
            state.is_thread_idle = !has_news(&state);
            let is_woken = |state: &State| !state.is_thread_idle;
            state = wait_until(&self.has_work, state, Deadline::after(IDLE_LIFE), is_woken);
            if state.is_thread_idle || state.is_dropped && state.queue.is_empty() {
                state.has_thread = false;
                state.is_thread_idle = false;
                return;
            }
            state = self.wait(state, Deadline::Never, |it| it.queue.is_empty() || may_write(it));
            let Some(first) = state.queue.batches.front() else { continue };
            let std_lock: StdLock = first.outlet.std_lock;
            let end: Offset = state.queue.accepted;
            drop(state);
            self.write_one(std_lock, end, None).run();
        }
    }

    /// One step of a blocking call: like `write_one`, ahead of the thread.
    pub(super) fn write_as_caller<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        std_lock: StdLock,
        end: Offset,
        direct: Option<&mut Direct<'_>>,
    ) -> MutexGuard<'a, State> {
        state.callers += 1;
        // Wait here rather than for std's lock, so that a flush notices when its bytes are written.
        let is_flushed = |state: &State| direct.is_none() && state.queue.ended >= end;
        state = self.wait(state, Deadline::Never, |state| !state.is_writing || is_flushed(state));
        let has_work = !is_flushed(&state);
        drop(state);
        let wakeups =
            if has_work { self.write_one(std_lock, end, direct) } else { Wakeups::default() };
        state = lock(&self.state);
        state.callers -= 1;
        self.unlock_and_notify(state);
        wakeups.run();
        lock(&self.state)
    }

    /// Writes the first batch, or `direct` if the queue has been written up to `end`.
    pub(super) fn write_one(
        &self,
        std_lock: StdLock,
        end: Offset,
        mut direct: Option<&mut Direct<'_>>,
    ) -> Wakeups {
        let mut wakeups = Wakeups::default();
        std_lock(&mut |std_buffer: &mut dyn Write| {
            let is_needless = |state: &State| direct.is_none() && state.queue.ended >= end;
            let may_go_on = |state: &State| !state.is_writing || is_needless(state);
            let mut state = self.wait(lock(&self.state), Deadline::Never, may_go_on);
            if is_needless(&state) {
                return;
            }
            let batch = (state.queue.ended < end).then(|| state.queue.batches.pop_front());
            state.is_writing = true;
            drop(state);
            let (length, outcome) = match (batch.flatten(), direct.take()) {
                (Some(batch), _) => (batch.bytes.len(), write_batch(batch, std_buffer)),
                (None, direct) => (0, direct.map_or(Ok(()), |direct| direct.write(std_buffer))),
            };
            self.finish(length, outcome, &mut wakeups);
        });
        wakeups
    }

    fn finish(&self, length: usize, outcome: io::Result<()>, wakeups: &mut Wakeups) {
        let mut state = lock(&self.state);
        let was_empty: bool = state.queue.is_empty();
        let _discarded = state.queue.finish(length, outcome);
        // Waits wake before the pending writers, which would fill the queue again at once.
        if state.queue.is_empty() && !was_empty {
            if state.queue.has_pending_tasks() {
                self.latch.raise_promptly(wakeups);
            } else {
                self.latch.raise(wakeups);
            }
        }
        state.queue.wake_tasks(wakeups);
        state.is_writing = false;
        self.unlock_and_notify(state);
    }
}

/// It drops the batch, so that a pipe is not kept open past a flush.
fn write_batch(batch: Batch, std_buffer: &mut dyn Write) -> io::Result<()> {
    let mut unsent: &[u8] = &batch.bytes;
    while !unsent.is_empty() {
        let count: usize = batch.outlet.sink.write(std_buffer, unsent)?;
        unsent = &unsent[count..];
    }
    Ok(())
}

impl Direct<'_> {
    fn write(&mut self, std_buffer: &mut dyn Write) -> io::Result<()> {
        let written = self.written.insert(0);
        while *written < self.bytes.len() {
            *written += self.outlet.sink.write(std_buffer, &self.bytes[*written..])?;
        }
        Ok(())
    }
}
