//! A console's input, as a source to wait for.
//!
//! The console's handle is signaled while its queue has any record. So while we keep text that has
//! left the queue, we add a placeholder record.

mod echo;
mod editor;
mod history;
mod keyboard;
mod keys;
mod line;
mod queue;

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use windows_sys::Win32::System::Console::ENABLE_LINE_INPUT;

use self::keyboard::Keyboard;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::console::{self, add_placeholder};
use crate::sys::windows::kernel::handle::is_signaled;
use crate::sys::windows::wait::object::{Filter, Watched};

/// A process has one console.
static KEYBOARD: Mutex<Keyboard> = Mutex::new(Keyboard::new());

/// How many `Console`s there are.
static CONSOLES: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Console {
    handle: OwnedHandle,
    /// The engine has buffered bytes.
    is_held: AtomicBool,
}

impl Console {
    pub(super) fn new(handle: OwnedHandle) -> Self {
        CONSOLES.fetch_add(1, SeqCst);
        Self { handle, is_held: AtomicBool::new(false) }
    }

    pub(super) fn gives_lines(&self) -> bool {
        console::mode(self.as_handle()).is_ok_and(|mode| mode & ENABLE_LINE_INPUT != 0)
    }

    pub(super) fn hold(&self, is_held: bool) {
        if !self.is_held.swap(is_held, SeqCst) && is_held {
            add_placeholder();
        }
    }

    pub(super) fn discard_typed(&self) -> io::Result<()> {
        lock_if_alive(&KEYBOARD)?.discard(self.as_handle())
    }

    pub(super) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let keyboard: &mut Keyboard = &mut *lock_if_alive(&KEYBOARD)?;
        if let Some(count) = keyboard.read(self.as_handle(), buffer)? {
            return Ok(count);
        }
        // An async read goes straight back to waiting, and a false signal would make that spin.
        if self.clear_false_signal(keyboard)? {
            // If the line could not go back to the console, nothing would signal it.
            if let Some(count) = keyboard.read(self.as_handle(), buffer)? {
                return Ok(count);
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    /// Switching screen buffers drops records but leaves the handle signaled. To clear it, add a
    /// record and read that. A flush would clear it too, but could lose a key. Returns true if text
    /// has come meanwhile.
    fn clear_false_signal(&self, keyboard: &mut Keyboard) -> io::Result<bool> {
        if !is_signaled(self.as_handle()) {
            return Ok(false);
        }
        add_placeholder();
        keyboard.is_readable(self.as_handle())
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if CONSOLES.fetch_sub(1, SeqCst) > 1 {
            return;
        }
        if let Ok(mut keyboard) = lock_if_alive(&KEYBOARD) {
            keyboard.release();
        }
    }
}

impl AsHandle for Console {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

impl Filter for Console {
    fn is_ready(&self) -> io::Result<bool> {
        // An error counts: `try_read` will get it too, and report it.
        Ok(self.is_held.load(SeqCst)
            || lock_if_alive(&KEYBOARD)?.is_readable(self.as_handle()).unwrap_or(true))
    }

    /// The handle does not show that line input was turned off. Nor does it show text that we keep,
    /// if other code has flushed our placeholder away, or if we may not write one.
    fn watch_briefly(&self) -> io::Result<Watched> {
        let keyboard: &mut Keyboard = &mut *lock_if_alive(&KEYBOARD)?;
        if keyboard.has_unfinished_line() {
            let _ = keyboard.follow_mode(self.as_handle()); // The wait will get the error too.
        }
        let keeps_input: bool = self.is_held.load(SeqCst) || keyboard.keeps_input();
        if keeps_input && !is_signaled(self.as_handle()) {
            add_placeholder();
            return Ok(Watched::AskFilter);
        }
        Ok(Watched::ByHandle)
    }

    fn is_watched_per_wait(&self) -> bool {
        true
    }

    fn is_ready_after_wake(&self) -> io::Result<bool> {
        Ok(self.is_ready()?
            || self.clear_false_signal(&mut *lock_if_alive(&KEYBOARD)?).unwrap_or(true))
    }
}
