//! A pipe, as a private event. While the pipe is watched, either the event is set or a probe is
//! under way.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_NO_DATA, ERROR_OPERATION_ABORTED};

use super::probe::Probe;
use super::reader_thread::Probed;
use crate::sys::error::{not_readable, readiness_unknown};
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::windows::kernel::error::error_code;
use crate::sys::windows::kernel::file::{File, Medium};
use crate::sys::windows::kernel::pipe::{self, available, is_end};
use crate::sys::windows::wait::object::{Filter, Watched};

/// On Windows a read of no bytes succeeds on an empty message and leaves it there. After this
/// many such probes in a row, the next one asks for a byte, which removes the message.
const PROBES_FOR_A_STUCK_MESSAGE: u8 = 4;

pub(super) struct Pipe {
    probed: Arc<Probed>,
    state: Mutex<State>,
    /// Nobody else can use this end.
    is_private: bool,
    has_messages: bool,
}

struct State {
    watchers: usize,
    probe: Probe,
    /// The event is set, and no probe has started since.
    is_event_set: bool,
    /// Probes in a row that succeeded although there was no data.
    empty_probes: u8,
    /// The last probe that was started asked for a byte.
    asked_for_a_byte: bool,
    /// A byte of data that came just as a probe was reading to remove an empty message. It is the
    /// next byte to return.
    stray_byte: Option<u8>,
    /// The engine has buffered bytes.
    is_held: bool,
}

impl Pipe {
    pub(super) fn new(handle: OwnedHandle) -> io::Result<Self> {
        let pipe = handle.as_handle();
        match available(pipe) {
            Err(error) if error_code(&error) == ERROR_ACCESS_DENIED => return Err(not_readable()),
            Err(error) if !is_end(&error) => {
                return Err(readiness_unknown(&format!(
                    "it is not a connected Win32 pipe: {error}"
                )));
            }
            _ if pipe::never_waits(pipe) => return Err(never_waits()),
            _ => {}
        }
        let is_private = pipe::is_private(pipe);
        let has_messages = pipe::may_carry_messages(pipe);
        let probed = Probed::new(File::new(handle)?)?;
        let state = Mutex::new(State {
            watchers: 0,
            probe: Probe::new(&probed),
            is_event_set: false,
            empty_probes: 0,
            asked_for_a_byte: false,
            stray_byte: None,
            is_held: false,
        });
        Ok(Self { probed: Arc::new(probed), state, is_private, has_messages })
    }

    pub(super) fn file(&self) -> BorrowedHandle<'_> {
        self.probed.file.as_handle()
    }

    pub(super) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut *lock_if_alive(&self.state)?;
        // The error means that the pipe cannot be watched. It can still be read.
        let is_probing = self.cancel_probe(state).unwrap_or(false);
        let result = self.read_available(state, buffer);
        if state.watchers > 0 && !is_probing {
            // A drained pipe needs no second peek to say so.
            let is_ready = match &result {
                _ if state.is_held => true,
                &Ok(count @ 1..) if count < buffer.len() && !self.has_messages => false,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
                _ => self.has_answer(state),
            };
            // An error here must not replace the bytes that were read. A watcher will wake, and get
            // the error itself.
            let _ = self.update_event(state, is_ready);
        }
        result
    }

    /// An event that stays set afterwards is one false alarm, which starts the next probe.
    pub(super) fn hold(&self, is_held: bool) {
        let Ok(mut state) = lock_if_alive(&self.state) else { return };
        state.is_held = is_held;
        if is_held && state.watchers > 0 {
            state.probe.stop(&self.probed);
            let _ = self.update_event(&mut state, true); // Only starting a probe can fail.
        }
    }

    fn read_available(&self, state: &mut State, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(byte) = state.stray_byte.take() {
            buffer[0] = byte;
            return Ok(1);
        }
        loop {
            // A writer can cancel a write, so only a peek just before it keeps a read from blocking.
            let result = match self.peek(state) {
                Ok(0) => return Err(io::ErrorKind::WouldBlock.into()),
                length => length.and_then(|length| {
                    let length = length.min(buffer.len());
                    self.probed.file.read(&mut buffer[..length], Medium::Pipe)
                }),
            };
            match result {
                Ok(0) => {} // An empty message, which must not be taken for end of file.
                Err(error) if is_end(&error) => return Ok(0),
                Err(error)
                    if matches!(error_code(&error), ERROR_NO_DATA | ERROR_OPERATION_ABORTED) =>
                {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                result => return result,
            }
        }
    }

    /// How many bytes there are. The end is an error.
    fn peek(&self, state: &mut State) -> io::Result<usize> {
        let mut count = available(self.file())?;
        // Empty messages that are still queued hide the end from a peek.
        if count == 0 && self.has_messages && pipe::is_closing(self.file()) {
            count = available(self.file())?;
            if count == 0 {
                return Err(pipe::broken());
            }
        }
        if count > 0 {
            state.empty_probes = 0;
        }
        Ok(count)
    }

    /// Whether there is data, the end or an error.
    fn has_answer(&self, state: &mut State) -> bool {
        state.is_held || state.stray_byte.is_some() || !matches!(self.peek(state), Ok(0))
    }

    /// Like `Probe::cancel_probe`. It also keeps the byte of a probe that has ended, and counts
    /// those that found none. It fails if somebody has put the pipe in `PIPE_NOWAIT` mode.
    fn cancel_probe(&self, state: &mut State) -> io::Result<bool> {
        let is_probing = state.probe.cancel_probe(&self.probed);
        let result = self.probed.take_result();
        // A probe that is stopped before it has begun has no result, and has removed nothing.
        if result.is_some() && state.asked_for_a_byte {
            state.empty_probes = 0;
        }
        match result {
            Some(Ok(Some(byte))) => state.stray_byte = Some(byte),
            Some(Ok(None)) if self.has_messages && !state.asked_for_a_byte => {
                state.empty_probes += 1
            }
            Some(Err(error))
                if error_code(&error) == ERROR_NO_DATA && pipe::never_waits(self.file()) =>
            {
                return Err(never_waits());
            }
            _ => {}
        }
        Ok(is_probing)
    }

    /// Returns whether the pipe is ready, and sets the event or starts a probe if it has watchers.
    fn refresh(&self, state: &mut State) -> io::Result<bool> {
        let is_probing = self.cancel_probe(state);
        let is_ready = self.has_answer(state);
        if state.watchers > 0 && !matches!(is_probing, Ok(true)) {
            self.update_event(state, is_ready || is_probing.is_err())?;
        }
        if is_ready { Ok(true) } else { is_probing.map(|_| false) }
    }

    /// `is_ready` may miss data, which the probe then finds.
    fn add_watcher(&self, is_ready: impl FnOnce(&mut State) -> bool) -> io::Result<()> {
        let state = &mut *lock_if_alive(&self.state)?;
        if state.watchers == 0 {
            let _ = self.cancel_probe(state); // The next probe reports a wrong mode again.
            let is_ready = is_ready(state);
            self.update_event(state, is_ready)?;
        }
        state.watchers += 1;
        Ok(())
    }

    /// Sets the event, or starts a probe. Call it only while no probe is under way.
    fn update_event(&self, state: &mut State, is_ready: bool) -> io::Result<()> {
        if is_ready {
            if !std::mem::replace(&mut state.is_event_set, true) {
                self.probed.set_event();
            }
            return Ok(());
        }
        state.asked_for_a_byte = state.empty_probes >= PROBES_FOR_A_STUCK_MESSAGE;
        state.is_event_set = false;
        state.probe.start(&self.probed, usize::from(state.asked_for_a_byte))
    }
}

fn never_waits() -> io::Error {
    readiness_unknown("the pipe is in PIPE_NOWAIT mode")
}

impl AsHandle for Pipe {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.probed.event.as_handle()
    }
}

impl Filter for Pipe {
    fn is_ready(&self) -> io::Result<bool> {
        self.refresh(&mut *lock_if_alive(&self.state)?)
    }

    fn watch(&self) -> io::Result<()> {
        self.add_watcher(|state| state.is_held || state.stray_byte.is_some())
    }

    fn watch_briefly(&self) -> io::Result<Watched> {
        self.add_watcher(|state| self.has_answer(state)).map(|()| Watched::ByHandle)
    }

    fn unwatch(&self) {
        let mut state = lock(&self.state);
        state.watchers -= 1;
        if state.watchers == 0 {
            state.probe.stop(&self.probed);
        }
    }

    /// Windows runs the calls on a synchronous handle one at a time, even across processes. A
    /// pending probe would stall a child that inherits the pipe, or a write through a clone.
    fn is_watched_per_wait(&self) -> bool {
        !self.is_private && !self.probed.file.is_overlapped()
    }
}
