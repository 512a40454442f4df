//! A pipe's writing end. Windows has no write readiness, so a thread carries out one write at a time,
//! and an event is set while none is under way.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;

use windows_sys::Win32::Foundation::ERROR_PIPE_LISTENING;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, FILE_WRITE_DATA};

use super::event::Event;
use crate::sys::Deadline;
use crate::sys::background::IDLE_LIFE;
use crate::sys::error::{exiting, not_an_output_pipe, not_writable};
use crate::sys::sync::{Condvar, Mutex, MutexGuard, lock, lock_if_alive, wait_until};
use crate::sys::windows::kernel::call::{check_real, copy_error, error_code};
use crate::sys::windows::kernel::classify::Basics;
use crate::sys::windows::kernel::file::{self, File};
use crate::sys::windows::kernel::{Thread, pipe, process_is_exiting};
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};

const LONGEST_WRITE: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct OutputPipe {
    owned: OwnedObject,
    writer: Arc<Writer>,
}

/// What clones, sets and waits keep alive. The thread has the pipe only during a write.
struct Writer {
    pipe: Arc<File>,
    shared: Arc<Shared>,
}

struct Shared {
    is_idle: Event,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// A write that the thread has not begun.
    next: Option<(Arc<File>, Vec<u8>)>,
    /// Counts of writes. They differ by at most one, and for good after a failure.
    accepted: u64,
    written: u64,
    failure: Option<io::Error>,
    /// For tasks that flush the write under way. `is_idle` may be reset before they notice it.
    on_end: Option<Event>,
    has_thread: bool,
    is_dropped: bool,
}

/// Stands for one accepted write.
pub(crate) struct Receipt {
    shared: Arc<Shared>,
    number: u64,
}

impl OutputPipe {
    pub(crate) fn new(handle: OwnedHandle) -> io::Result<Self> {
        let end = handle.as_handle();
        check_real(end)?;
        if file::type_of(end)? != FILE_TYPE_PIPE || !pipe::may_be_connected(end) {
            return Err(not_an_output_pipe("it is not a connected Win32 pipe"));
        }
        // A handle that may only write, such as a `ChildStdin`, cannot be asked for its direction.
        if Basics::of(end)?.rights & FILE_WRITE_DATA == 0 {
            return Err(not_writable());
        }
        if pipe::never_waits(end) {
            return Err(never_waits());
        }
        let is_idle = Event::signaled()?;
        let shared = Arc::new(Shared { is_idle, state: Mutex::default(), changed: Condvar::new() });
        let writer = Arc::new(Writer { pipe: Arc::new(File::new(handle)?), shared });
        Ok(Self { owned: OwnedObject::filtered(writer.clone()), writer })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        let Writer { pipe, shared } = &*self.writer;
        let mut state = shared.lock_unless_exiting()?;
        state.check(state.accepted)?;
        if !state.has_thread {
            let threads = Arc::clone(shared);
            Thread::spawn("waitany-writer", move || threads.run())?;
            state.has_thread = true;
        }
        shared.is_idle.reset()?;
        let count = bytes.len().min(LONGEST_WRITE);
        state.next = Some((Arc::clone(pipe), bytes[..count].to_vec()));
        state.accepted += 1;
        let receipt = Receipt { shared: Arc::clone(shared), number: state.accepted };
        drop(state);
        shared.changed.notify_all();
        Ok((count, receipt))
    }

    pub(crate) fn last_receipt(&self) -> io::Result<Receipt> {
        let shared = &self.writer.shared;
        Ok(Receipt { shared: Arc::clone(shared), number: lock_if_alive(&shared.state)?.accepted })
    }
}

impl Receipt {
    /// Blocks until the bytes are in the pipe.
    pub(crate) fn wait(&self) -> io::Result<()> {
        let state = lock_if_alive(&self.shared.state)?;
        let has_ended = |state: &State| state.has_ended(self.number);
        if !has_ended(&state) && process_is_exiting() {
            return Err(exiting());
        }
        wait_until(&self.shared.changed, state, Deadline::Never, has_ended).check(self.number)
    }
}

#[cfg(any(feature = "futures", feature = "tokio"))]
impl Receipt {
    /// `WouldBlock` until the bytes are in the pipe.
    pub(crate) fn check(&self) -> io::Result<()> {
        lock_if_alive(&self.shared.state)?.check(self.number)
    }

    /// Signaled for good once `check` has an answer.
    pub(crate) fn object(&self) -> io::Result<OwnedObject> {
        let mut state = self.shared.lock_unless_exiting()?;
        if state.has_ended(self.number) {
            return Ok(Event::signaled()?.0);
        }
        let event = state.on_end.take().map_or_else(Event::manual_reset, Ok)?;
        Ok(state.on_end.insert(event).0.clone())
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
    /// For a call that needs the thread, which Windows has ended by then.
    fn lock_unless_exiting(&self) -> io::Result<MutexGuard<'_, State>> {
        if process_is_exiting() { Err(exiting()) } else { Ok(lock(&self.state)) }
    }

    fn run(&self) {
        let mut state = lock(&self.state);
        loop {
            let has_news = |state: &State| state.next.is_some() || state.is_dropped;
            state = wait_until(&self.changed, state, Deadline::after(IDLE_LIFE), has_news);
            let Some((pipe, bytes)) = state.next.take() else { break };
            drop(state);
            let written = write_all(&pipe, &bytes);
            drop((pipe, bytes));

            state = lock(&self.state);
            state.written += u64::from(written.is_ok());
            state.failure = written.err();
            for event in state.on_end.take().iter().chain([&self.is_idle]) {
                let _ = event.set(); // It cannot fail on our own.
            }
            self.changed.notify_all();
        }
        state.has_thread = false;
    }
}

/// A write ends early only if somebody has put the pipe in `PIPE_NOWAIT` mode.
fn write_all(pipe: &File, bytes: &[u8]) -> io::Result<()> {
    match pipe.write(bytes) {
        Ok(count) if count == bytes.len() => Ok(()),
        Ok(_) => Err(never_waits()),
        Err(error) if pipe::is_end(&error) => Err(pipe::broken()),
        // `new` cannot ask a handle that may only write.
        Err(error) if error_code(&error) == ERROR_PIPE_LISTENING => {
            Err(not_an_output_pipe("no client had connected to the pipe"))
        }
        Err(error) => Err(error),
    }
}

fn never_waits() -> io::Error {
    not_an_output_pipe("the pipe is in PIPE_NOWAIT mode")
}

impl AsHandle for Writer {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.shared.is_idle.0.handle()
    }
}

impl Filter for Writer {
    fn is_ready(&self) -> io::Result<bool> {
        let state = self.shared.lock_unless_exiting()?;
        Ok(state.has_ended(state.accepted))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.lock_unless_exiting() {
            state.is_dropped = true;
            self.shared.changed.notify_all();
        }
    }
}
