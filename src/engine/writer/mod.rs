//! The background writer, for a stream whose writes can block. `queue` has the rules for accepting
//! writes, `thread` carries them out, and `exit` finishes them when the program ends.

mod exit;
mod queue;
mod thread;

use std::io::{self, Write};
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::Duration;

use self::exit::Covered;
use self::queue::WHEN_EMPTY;
use self::thread::{Direct, Shared, State};
use super::catcher::stop_requests;
use crate::sys::{self, BorrowedObject, Deadline, Latch, Sleeper, Wakeups};

/// Writes are refused once this many bytes wait. It is also the most that a pipe takes at once.
const CAPACITY: usize = 64 * 1024;

/// How long a drop waits for the value's last write, where the exit may run no hook.
const DROP_PATIENCE: Duration = Duration::from_millis(50);

/// A place in the stream: how many bytes were accepted before it.
type Offset = u64;

/// Runs its argument under std's lock of a stream, and lends it std's buffer.
pub(crate) type StdLock = fn(&mut dyn FnMut(&mut dyn Write));

pub(crate) const NO_LOCK: StdLock = |act| act(&mut io::sink());

/// What carries out a write. Dropping it closes a pipe.
pub(crate) trait Sink: Send + Sync + RefUnwindSafe {
    /// Blocks until what is in std's buffer, and at least one of the bytes, is written.
    fn write(&self, std_buffer: &mut dyn Write, bytes: &[u8]) -> io::Result<usize>;

    /// Whether a long write should go out in parts, so that the exit can see its progress.
    fn may_split(&self) -> bool {
        false
    }
}

/// One stream or pipe. Two streams that are one object have an outlet each, and share the queue.
pub(crate) struct Outlet {
    sink: Box<dyn Sink>,
    std_lock: StdLock,
    longest_write: usize,
    /// Queued writes are joined up to this length.
    join_limit: usize,
    shared: Arc<Shared>,
}

impl Outlet {
    /// A pipe may carry messages, so it joins no writes.
    pub(crate) fn pipe(sink: impl Sink + 'static) -> io::Result<Arc<Self>> {
        let (sink, shared) = (Box::new(sink), new_queue(stop_requests())?);
        Ok(Arc::new(Self {
            sink,
            std_lock: NO_LOCK,
            longest_write: CAPACITY,
            join_limit: 0,
            shared,
        }))
    }

    /// A standard stream takes each write whole. It uses the queue of `twin`, if there is one.
    pub(crate) fn stream(
        sink: impl Sink + 'static,
        std_lock: StdLock,
        twin: Option<&Self>,
    ) -> io::Result<Arc<Self>> {
        // The stream is as old as the process, so every request to stop so far counts.
        let shared = twin.map_or_else(|| new_queue(0), |twin| Ok(Arc::clone(&twin.shared)))?;
        let (sink, longest_write, join_limit) = (Box::new(sink), usize::MAX, sys::PIPE_BUF);
        Ok(Arc::new(Self { sink, std_lock, longest_write, join_limit, shared }))
    }

    /// A wait that listed this has ended without it.
    pub(crate) fn pass_over(&self) {
        let _ = self.shared.lock_unless_exiting().map(|mut state| state.queue.close());
    }
}

fn new_queue(stop_requests: usize) -> io::Result<Arc<Shared>> {
    let mut state = State::default();
    state.queue.stop_requests = stop_requests;
    Ok(Arc::new(Shared::new(raised_latch()?, state)))
}

pub(super) fn raised_latch() -> io::Result<Latch> {
    // Nobody waits for it yet.
    Latch::new().inspect(|latch| latch.raise(&mut Wakeups::default()))
}

impl Drop for Outlet {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.lock_unless_exiting() {
            state.is_dropped = true;
            self.shared.unlock_and_wake(state);
        }
    }
}

/// A set's entry for an outlet. It keeps the pipe open, and shows the queue when waits end.
pub(crate) struct Listing(Arc<Outlet>, usize);

impl Listing {
    pub(super) fn new(outlet: &Arc<Outlet>, ended_waits: &Arc<AtomicUsize>) -> io::Result<Self> {
        let set = (Arc::clone(ended_waits), ended_waits.load(Relaxed));
        Ok(Self(Arc::clone(outlet), outlet.shared.lock_unless_exiting()?.queue.sets.insert(set)))
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if let Ok(mut state) = self.0.shared.lock_unless_exiting() {
            if state.queue.is_closed() {
                state.queue.close();
            }
            state.queue.sets.remove(self.1);
        }
    }
}

/// One `OutputPipe`'s access to an outlet. No method is given an empty write.
pub(crate) struct Writer {
    pub(crate) outlet: Arc<Outlet>,
    /// Its number in the queue's `values`.
    value: usize,
}

impl Writer {
    pub(crate) fn new(outlet: Arc<Outlet>) -> Self {
        // In an exiting process every call fails before it needs the number.
        let value = outlet.shared.lock_unless_exiting().map_or(0, |mut it| it.queue.add_value());
        Self { outlet, value }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.outlet.shared.latch.object()
    }

    /// Pending if the write is refused. `waker` is then woken when the value may write.
    pub(crate) fn accept(&self, bytes: &[u8], waker: Option<&Waker>) -> Poll<io::Result<usize>> {
        // Declared first, so that a waker is dropped after the lock.
        let task: Option<Sleeper> = waker.map(Sleeper::task);
        let _replaced: Option<Sleeper>;
        let Outlet { shared, longest_write, .. } = &*self.outlet;
        let mut state = shared.lock_unless_exiting()?;
        state.queue.begin_write(self.value)?;
        if !state.queue.admit(self.value) {
            _replaced =
                task.and_then(|it| state.queue.replace_task(self.value, Some((WHEN_EMPTY, it))));
            return Poll::Pending;
        }
        if !state.has_thread {
            let (covered, shared) = (Covered::new(shared)?, Arc::clone(shared));
            sys::spawn("waitany-writer", move || {
                shared.run();
                drop(covered);
            })?;
            state.has_thread = true;
        }
        let (count, was_empty) = (bytes.len().min(*longest_write), state.queue.is_empty());
        state.queue.push(&self.outlet, &bytes[..count])?;
        state.queue.values[self.value].last_write = state.queue.accepted;
        if was_empty {
            shared.latch.clear();
        }
        shared.unlock_and_wake(state);
        Poll::Ready(Ok(count))
    }

    pub(crate) fn poll_flush(&self, waker: &Waker) -> Poll<io::Result<()>> {
        // Declared first, so that a waker is dropped after the lock.
        let task: Sleeper = Sleeper::task(waker);
        let _replaced: Option<Sleeper>;
        let mut state = self.outlet.shared.lock_unless_exiting()?;
        let Some(end) = state.queue.flush_end(self.value) else {
            return Poll::Ready(state.queue.tell_failure(self.value));
        };
        _replaced = state.queue.replace_task(self.value, Some((end, task)));
        Poll::Pending
    }

    /// Writes the queue, and then the bytes, on the calling thread.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let Outlet { shared, std_lock, longest_write, .. } = &*self.outlet;
        let bytes = &bytes[..bytes.len().min(*longest_write)];
        let mut direct = Direct { outlet: &self.outlet, bytes, written: None };
        let mut state = shared.lock_unless_exiting()?;
        let end: Offset = state.queue.seal();
        loop {
            // After a part has been written, the failure is for the next call, as in std.
            if let Some(count @ 1..) = direct.written {
                return Ok(count);
            }
            state.queue.begin_write(self.value)?;
            state = shared.write_as_caller(state, *std_lock, end, Some(&mut direct));
        }
    }

    /// Writes the queue on the calling thread.
    pub(crate) fn flush(&self) -> io::Result<()> {
        let Outlet { shared, std_lock, .. } = &*self.outlet;
        let mut state = shared.lock_unless_exiting()?;
        let end: Offset = state.queue.seal();
        while state.queue.ended < end {
            state = shared.write_as_caller(state, *std_lock, end, None);
        }
        state.queue.tell_failure(self.value)
    }
}

impl Clone for Writer {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.outlet))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _task: Option<Sleeper>; // Dropped after the lock.
        let shared: &Shared = &self.outlet.shared;
        let Ok(mut state) = shared.lock_unless_exiting() else { return };
        _task = state.queue.replace_task(self.value, None);
        let last_write: Offset = state.queue.values.remove(self.value).last_write;
        let is_written = |state: &State| state.queue.ended >= last_write;
        if sys::EXIT_CAN_SKIP_HOOKS && !state.queue.round.has_held_up_a_drop {
            state = shared.wait(state, Deadline::after(DROP_PATIENCE), is_written);
            state.queue.round.has_held_up_a_drop |= !is_written(&state);
        }
    }
}
