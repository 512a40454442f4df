//! The background writer, for a stream whose writes can block. `queue` has the rules for accepting
//! writes, `thread` carries them out, and `exit` finishes them when the program ends.

mod exit;
mod queue;
mod thread;

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use self::exit::Registration;
use self::queue::WHEN_EMPTY;
use self::thread::{Direct, ExitRecord, Shared, State};
use crate::sys::deadline::Limit;
use crate::sys::{self, BorrowedObject, Deadline, Latch, Sleeper, Wakeups};

/// A queue accepts this much between two moments of being empty. It is also the longest write that
/// a pipe takes.
const CAPACITY: usize = 64 * 1024;

/// An async write yields once drops have blocked its thread for this long.
const LONGEST_BLOCKING: Duration = Duration::from_millis(1);

thread_local! {
    /// How long drops have blocked this thread since an async write last yielded.
    static TIME_IN_DROPS: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// A place in the stream: how many bytes were accepted before it.
type Offset = u64;

/// Runs its argument under std's lock of a stream, and lends it std's buffer.
pub(crate) type StdLock = fn(&mut dyn FnMut(&mut dyn Write));

pub(crate) const NO_LOCK: StdLock = |act| act(&mut io::sink());

/// What carries out a write. Dropping it closes a pipe.
pub(crate) trait Sink: Send + Sync + RefUnwindSafe {
    /// Blocks until what is in std's buffer, and at least one of the bytes, is written.
    fn write(&self, std_buffer: &mut dyn Write, bytes: &[u8]) -> io::Result<usize>;
}

/// One stream or pipe. Two streams that are one object have an outlet each, and share the queue.
pub(crate) struct Outlet {
    sink: Box<dyn Sink>,
    std_lock: StdLock,
    longest_write: usize,
    /// Queued writes are joined up to this length.
    join_limit: usize,
    /// Whether dropping a writer waits briefly for its writes.
    drops_wait: bool,
    shared: Arc<Shared>,
    /// Its place in the `outlets` of the shared state.
    number: usize,
}

impl Outlet {
    /// A pipe may carry messages, so it joins no writes.
    pub(crate) fn pipe(sink: impl Sink + 'static) -> io::Result<Arc<Self>> {
        let shared: Arc<Shared> = new_queue()?;
        Ok(Arc::new(Self {
            sink: Box::new(sink),
            std_lock: NO_LOCK,
            longest_write: CAPACITY,
            join_limit: 0,
            drops_wait: sys::EXIT_CAN_SKIP_HOOKS,
            number: add_outlet(&shared)?,
            shared,
        }))
    }

    /// A standard stream takes each write whole. It uses the queue of `twin`, if there is one.
    ///
    /// If `main` fails, std prints the error before any exit hook runs. `gets_errors` says that it
    /// would print to this stream, ahead of the queued bytes.
    pub(crate) fn stream(
        sink: impl Sink + 'static,
        std_lock: StdLock,
        twin: Option<&Self>,
        gets_errors: bool,
    ) -> io::Result<Arc<Self>> {
        let shared: Arc<Shared> = match twin {
            Some(twin) => Arc::clone(&twin.shared),
            None => new_queue()?,
        };
        Ok(Arc::new(Self {
            sink: Box::new(sink),
            std_lock,
            longest_write: usize::MAX,
            join_limit: sys::PIPE_BUF,
            drops_wait: sys::EXIT_CAN_SKIP_HOOKS || gets_errors,
            number: add_outlet(&shared)?,
            shared,
        }))
    }
}

fn new_queue() -> io::Result<Arc<Shared>> {
    exit::register_hook()?;
    Ok(Arc::new(Shared::new(raised_latch()?)))
}

fn add_outlet(shared: &Shared) -> io::Result<usize> {
    let mut state = shared.lock_unless_exiting()?;
    state.outlets.push(ExitRecord::default());
    Ok(state.outlets.len() - 1)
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

/// Whether an async write should yield because of drops. If so, their time starts again from 0.
///
/// With a new `OutputPipe` for each write, the drops keep the queue empty. No write is ever refused
/// then, and the task would keep its executor's timers from running.
fn take_time_in_drops() -> bool {
    let is_due: bool = TIME_IN_DROPS.get() >= LONGEST_BLOCKING;
    if is_due {
        TIME_IN_DROPS.set(Duration::ZERO);
    }
    is_due
}

/// One `OutputPipe`'s access to an outlet. Never pass it an empty write.
pub(crate) struct Writer {
    outlet: Arc<Outlet>,
    /// The queue's latch. A wait or a set that refers to it keeps the outlet open.
    latch: Latch,
    /// Its place in the queue's `writers`.
    id: usize,
}

impl Writer {
    pub(crate) fn new(outlet: Arc<Outlet>) -> Self {
        let latch: Latch = outlet.shared.latch.clone().keeping(outlet.clone());
        Self::with_latch(outlet, latch)
    }

    fn with_latch(outlet: Arc<Outlet>, latch: Latch) -> Self {
        // In an exiting process every call fails before it needs the id.
        let id = outlet.shared.lock_unless_exiting().map_or(0, |mut it| it.queue.add_writer());
        Self { outlet, latch, id }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.latch.object()
    }

    pub(crate) fn set_exit_timeout(&self, timeout: Limit) {
        let shared: &Shared = &self.outlet.shared;
        if let Ok(mut state) = shared.lock_unless_exiting() {
            state.outlets[self.outlet.number].timeout = timeout;
            shared.unlock_and_notify(state);
        }
    }

    /// Does for this writer's queue what the exit hook does for all.
    #[cfg(all(test, loom))]
    pub(crate) fn run_exit(&self) {
        exit::finish(std::slice::from_ref(&self.outlet.shared), Instant::now());
    }

    /// Whether an async write should yield to its executor first.
    pub(crate) fn take_turn_to_yield(&self) -> bool {
        let state = self.outlet.shared.lock_unless_exiting();
        state.is_ok_and(|mut it| it.queue.take_turn_to_yield(self.id)) || take_time_in_drops()
    }

    /// Returns `Pending` if there is no room. `waker` is then woken when this writer may write.
    pub(crate) fn accept(&self, bytes: &[u8], waker: Option<&Waker>) -> Poll<io::Result<usize>> {
        // Declared first, so that a waker is dropped after the lock.
        let task: Option<Sleeper> = waker.map(Sleeper::task);
        let _replaced: Option<Sleeper>;
        let Outlet { shared, longest_write, number, .. } = &*self.outlet;
        let mut state = shared.lock_unless_exiting()?;
        state.queue.begin_write(self.id)?;
        if !state.queue.admit(self.id) {
            _replaced =
                task.and_then(|it| state.queue.replace_task(self.id, Some((WHEN_EMPTY, it))));
            return Poll::Pending;
        }
        if !state.has_thread {
            start_thread(shared)?;
            state.has_thread = true;
        }
        let count: usize = bytes.len().min(*longest_write);
        let was_empty: bool = state.queue.is_empty();
        state.queue.push(&self.outlet, &bytes[..count])?;
        let end: Offset = state.queue.accepted;
        state.queue.writers[self.id].last_write = end;
        state.outlets[*number].last_write = end;
        if was_empty {
            shared.latch.clear();
        }
        shared.unlock_and_wake(state);
        exit::finish_if_hook_has_run(shared);
        Poll::Ready(Ok(count))
    }

    pub(crate) fn poll_flush(&self, waker: &Waker) -> Poll<io::Result<()>> {
        // Declared first, so that a waker is dropped after the lock.
        let task: Sleeper = Sleeper::task(waker);
        let _replaced: Option<Sleeper>;
        let mut state = self.outlet.shared.lock_unless_exiting()?;
        let Some(end) = state.queue.pending_flush_end(self.id) else {
            return Poll::Ready(state.queue.report_failure(self.id));
        };
        _replaced = state.queue.replace_task(self.id, Some((end, task)));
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
            state.queue.begin_write(self.id)?;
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
        state.queue.report_failure(self.id)
    }
}

fn start_thread(shared: &Arc<Shared>) -> io::Result<()> {
    let registration = Registration::new(shared);
    let shared: Arc<Shared> = Arc::clone(shared);
    // The write may come from an exit hook.
    sys::spawn_even_at_exit("waitany-writer", move || {
        shared.run();
        drop(registration);
    })
}

impl Clone for Writer {
    fn clone(&self) -> Self {
        Self::with_latch(Arc::clone(&self.outlet), self.latch.clone())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _task: Option<Sleeper>; // Dropped after the lock.
        let shared: &Shared = &self.outlet.shared;
        let Ok(mut state) = shared.lock_unless_exiting() else { return };
        _task = state.queue.replace_task(self.id, None);
        let last_write: Offset = state.queue.writers.remove(self.id).last_write;
        let is_written = |state: &State| state.queue.ended >= last_write;
        if self.outlet.drops_wait && !is_written(&state) {
            let start: Instant = Instant::now();
            let deadline: Deadline = state.queue.drop_deadline();
            drop(shared.wait(state, deadline, is_written));
            TIME_IN_DROPS.set(TIME_IN_DROPS.get() + start.elapsed());
        }
    }
}
