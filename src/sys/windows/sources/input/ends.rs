//! What a pipe's owner shares with the thread that probes it.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use super::small_read::Ending;
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::windows::kernel;
use crate::sys::windows::kernel::file::{File, Medium};

/// A pipe and its event.
pub(super) struct PipeAndEvent {
    pub(super) file: File,
    pub(super) event: OwnedHandle,
    /// How the last probe ended, until somebody asks.
    ending: Mutex<Option<Ending>>,
}

impl PipeAndEvent {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self { file, event: kernel::create_event(true)?, ending: Mutex::new(None) })
    }

    pub(super) fn take_ending(&self) -> Option<Ending> {
        lock_if_alive(&self.ending).ok()?.take()
    }

    pub(super) fn note(&self, ending: Ending) {
        *lock(&self.ending) = Some(ending);
    }

    /// Blocks until a synchronous pipe has data or is closed, or the read is cancelled.
    pub(super) fn read(&self, length: usize) {
        let mut byte = [0];
        let count = self.file.read(&mut byte[..length], Medium::Pipe);
        self.note(count.map(|count| (count == 1).then_some(byte[0])));
    }

    pub(super) fn set_event(&self) {
        let _ = kernel::set_event(self.event.as_handle()); // It cannot fail on an event of our own.
    }
}
