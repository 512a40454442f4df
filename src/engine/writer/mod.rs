//! The background writer, for a stream whose writes can block. A thread carries out one write at a
//! time, and the writer is signaled while none is under way.

use std::io;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::sys::background::IDLE_LIFE;
use crate::sys::error::{copy_error, exiting};
use crate::sys::sync::{Condvar, Mutex, MutexGuard, lock, lock_if_alive, wait_until};
use crate::sys::{self, BorrowedObject, Deadline, Event, Latch, Raiser, Wakeups};

const LONGEST_WRITE: usize = 64 * 1024;

/// Blocks until all of the bytes are written. It owns the stream, so dropping it closes that.
type WriteAll = dyn Fn(&[u8]) -> io::Result<()> + Send + Sync + RefUnwindSafe;

#[derive(Clone)]
pub(crate) struct Writer {
    /// `Shared::idle`, for waits and sets, which keep `sink` alive through it.
    idle: Latch,
    sink: Arc<Sink>,
}

/// The thread has `write_all` only during a write, so an idle one never keeps a pipe open.
struct Sink {
    write_all: Arc<WriteAll>,
    shared: Arc<Shared>,
}

struct Shared {
    /// Changed only under the lock.
    idle: Latch,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// A write that the thread has not begun.
    next: Option<(Arc<WriteAll>, Vec<u8>)>,
    /// Counts of writes. `written` is one behind during a write, and stays behind after a failure.
    accepted: u64,
    written: u64,
    failure: Option<io::Error>,
    /// Set when the write under way ends, for tasks that flush. They cannot wait for `idle`, which
    /// the next write may clear before they wake.
    on_end: Option<Event>,
    has_thread: bool,
    is_dropped: bool,
}

/// Tells when an accepted write has ended. The default is for one that ended at once.
#[derive(Default)]
pub(crate) struct Receipt(Option<(Arc<Shared>, u64)>);

pub(super) fn raised_latch() -> io::Result<Latch> {
    // Nobody waits for it yet.
    Latch::new(Raiser::Thread).inspect(|latch| latch.raise(&mut Wakeups::default()))
}

impl Writer {
    pub(crate) fn new(
        write_all: impl Fn(&[u8]) -> io::Result<()> + Send + Sync + RefUnwindSafe + 'static,
    ) -> io::Result<Self> {
        let idle = raised_latch()?;
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { idle: idle.clone(), state, changed });
        let sink = Arc::new(Sink { write_all: Arc::new(write_all), shared });
        Ok(Self { idle: idle.keeping(sink.clone()), sink })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.idle.object()
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        let Sink { write_all, shared } = &*self.sink;
        let mut state = shared.lock_unless_exiting()?;
        state.check(state.accepted)?;
        if !state.has_thread {
            let threads = Arc::clone(shared);
            sys::spawn("waitany-writer", move || threads.run())?;
            state.has_thread = true;
        }
        shared.idle.clear();
        let count = bytes.len().min(LONGEST_WRITE);
        state.next = Some((Arc::clone(write_all), bytes[..count].to_vec()));
        state.accepted += 1;
        let receipt = Receipt(Some((Arc::clone(shared), state.accepted)));
        drop(state);
        shared.changed.notify_all();
        Ok((count, receipt))
    }

    pub(crate) fn last_receipt(&self) -> io::Result<Receipt> {
        let shared = &self.sink.shared;
        Ok(Receipt(Some((Arc::clone(shared), lock_if_alive(&shared.state)?.accepted))))
    }
}

impl Receipt {
    /// Blocks until the bytes are written.
    pub(crate) fn wait(&self) -> io::Result<()> {
        let Some((shared, write)) = &self.0 else { return Ok(()) };
        let state = lock_if_alive(&shared.state)?;
        let has_ended = |state: &State| state.has_ended(*write);
        if !has_ended(&state) && sys::process_is_exiting() {
            return Err(exiting());
        }
        wait_until(&shared.changed, state, Deadline::Never, has_ended).check(*write)
    }
}

#[cfg(any(feature = "futures", feature = "tokio", all(test, loom)))]
impl Receipt {
    /// `WouldBlock` until the bytes are written.
    pub(crate) fn check(&self) -> io::Result<()> {
        let Some((shared, write)) = &self.0 else { return Ok(()) };
        lock_if_alive(&shared.state)?.check(*write)
    }

    /// Set for good once `check` has an answer.
    pub(crate) fn event(&self) -> io::Result<Event> {
        if let Some((shared, write)) = &self.0 {
            let mut state = shared.lock_unless_exiting()?;
            if !state.has_ended(*write) {
                let event = state.on_end.take().map_or_else(Event::manual_reset, Ok)?;
                return Ok(state.on_end.insert(event).clone());
            }
        }
        let ended = Event::manual_reset()?;
        ended.set().map(|()| ended)
    }
}

impl State {
    fn has_ended(&self, write: u64) -> bool {
        self.written >= write || self.failure.is_some()
    }

    fn check(&self, write: u64) -> io::Result<()> {
        match &self.failure {
            _ if self.written >= write => Ok(()),
            Some(failure) => Err(copy_error(failure)),
            None => Err(io::ErrorKind::WouldBlock.into()),
        }
    }
}

impl Shared {
    /// For a call that needs the thread. In an exiting process, Windows has already killed that.
    fn lock_unless_exiting(&self) -> io::Result<MutexGuard<'_, State>> {
        if sys::process_is_exiting() { Err(exiting()) } else { Ok(lock(&self.state)) }
    }

    fn run(&self) {
        let has_work = |state: &State| state.next.is_some() || state.is_dropped;
        loop {
            let idle_end = Deadline::after(IDLE_LIFE);
            let mut state = wait_until(&self.changed, lock(&self.state), idle_end, has_work);
            let Some((write_all, bytes)) = state.next.take() else {
                state.has_thread = false;
                return;
            };
            drop(state);
            let written = write_all(&bytes);
            drop((write_all, bytes));
            self.finish(written);
        }
    }

    fn finish(&self, written: io::Result<()>) {
        let (mut state, mut wakeups) = (lock(&self.state), Wakeups::default());
        state.written += u64::from(written.is_ok());
        state.failure = written.err();
        self.idle.raise(&mut wakeups);
        let on_end = state.on_end.take();
        drop(state);
        self.changed.notify_all();
        wakeups.run();
        let _ = on_end.map(|event| event.set()); // It cannot fail on our own.
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.lock_unless_exiting() {
            state.is_dropped = true;
            self.shared.changed.notify_all();
        }
    }
}
