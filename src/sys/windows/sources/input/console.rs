//! A console's input, as the text of its key records.
//!
//! A key leaves the console's queue only when its text is asked for, so another reader gets the
//! rest. If only part of its text fits, a placeholder record keeps the console's handle signaled.
//! A cooked console passes keys to the line editor instead, up to the end of one line.

use std::io::{self, Read};
use std::mem;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};

use windows_sys::Win32::System::Console::{
    ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, INPUT_RECORD, WINDOW_BUFFER_SIZE_EVENT,
};

use super::keys::{Decoder, Key};
use super::line_editor::{LINE_ENDS, LineEditor};
use crate::sys::Signal;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::console::{self, add_placeholder};
use crate::sys::windows::kernel::handle::is_signaled;
use crate::sys::windows::sources::handler;
use crate::sys::windows::wait::object::Filter;

/// The most records that one call fetches.
const BATCH: usize = 1024;

/// Enough to find the first key, as a rule.
const SMALL_BATCH: usize = 64;

/// One look gives up after this many records without text, so that a flood cannot hold it.
const MOST_DISCARDED: usize = 1 << 16;

/// A process has one console.
static DECODER: Mutex<Decoder> = Mutex::new(Decoder::new());

/// Locked after `DECODER`.
static EDITOR: Mutex<LineEditor> = Mutex::new(LineEditor::new());

pub(super) struct Console {
    pub(super) handle: OwnedHandle,
    pub(super) is_cooked: bool,
}

impl Console {
    pub(super) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let decoder = &mut *lock_if_alive(&DECODER)?;
        let gives_lines = self.cook(decoder)?;
        if mem::take(&mut decoder.is_at_end) {
            return Ok(0);
        }
        let had_text = !decoder.text.is_empty();
        let filled = if gives_lines { Ok(false) } else { self.fill(decoder, buffer.len()) };
        let count = decoder.text.read(buffer)?;
        let has_placeholder = had_text && matches!(filled, Ok(false));
        if !decoder.text.is_empty() && !has_placeholder {
            add_placeholder();
        }
        // After some text, an error can wait for the next call.
        if count > 0 { Ok(count) } else { filled.and_then(|_| self.would_block(decoder)) }
    }

    /// An async read goes straight back to waiting after this. So clear a false signal here, or
    /// that wait would spin.
    fn would_block(&self, decoder: &mut Decoder) -> io::Result<usize> {
        self.clear_false_signal(decoder).and(Err(io::ErrorKind::WouldBlock.into()))
    }

    /// Takes records until there are `room` bytes of text, or no more. True if it took any.
    fn fill(&self, decoder: &mut Decoder, room: usize) -> io::Result<bool> {
        // A key is two records: down and up.
        let mut records =
            vec![INPUT_RECORD::default(); room.saturating_mul(2).clamp(SMALL_BATCH, BATCH)];
        let mut has_taken = false;
        let mut peeks = 0..MOST_DISCARDED / SMALL_BATCH;
        while decoder.text.len() < room && peeks.next().is_some() {
            let mut length = decoder.text.len();
            let is_wanted = |record: &&INPUT_RECORD| {
                let has_room = length < room;
                length += Key::of(record).map_or(0, Key::length);
                has_room
            };
            let wanted =
                console::peek(self.as_handle(), &mut records)?.iter().take_while(is_wanted).count();
            if wanted == 0 {
                break;
            }
            has_taken = true;
            self.take(&mut records[..wanted], decoder)?;
        }
        Ok(has_taken)
    }

    /// Takes the records that are ahead of the first text.
    fn has_text(&self, decoder: &mut Decoder) -> io::Result<bool> {
        if self.cook(decoder)? {
            return Ok(decoder.has_answer());
        }
        let mut records = [INPUT_RECORD::default(); SMALL_BATCH];
        for _ in 0..MOST_DISCARDED / SMALL_BATCH {
            if decoder.has_answer() {
                break;
            }
            let queued = console::peek(self.as_handle(), &mut records)?;
            // The first half of a surrogate pair is no text yet. It has to be taken too, or the
            // handle would stay signaled until the second came.
            if queued.iter().filter_map(Key::of).any(|key| !key.is_half()) {
                return Ok(true);
            }
            match queued.len() {
                0 => return Ok(false),
                count => self.take(&mut records[..count], decoder)?,
            }
            // The queue can change between the peek and the read.
            if !decoder.text.is_empty() {
                add_placeholder();
            }
        }
        Ok(decoder.has_answer())
    }

    /// Edits the line with the keys that have come. False if this console gives keys instead.
    fn cook(&self, decoder: &mut Decoder) -> io::Result<bool> {
        if !self.is_cooked {
            return Ok(false);
        }
        let mode = console::mode(self.as_handle())?;
        let (gives_lines, echoes) = (mode & ENABLE_LINE_INPUT != 0, mode & ENABLE_ECHO_INPUT != 0);
        let (editor, had_answer) = (&mut *lock_if_alive(&EDITOR)?, decoder.has_answer());
        if handler::take_ctrl_c() {
            *editor = LineEditor::new();
        }
        if gives_lines {
            self.feed(editor, decoder, echoes)?;
        } else {
            editor.give_up(decoder);
        }
        if decoder.has_answer() && !had_answer {
            add_placeholder();
        }
        Ok(gives_lines)
    }

    /// The keys behind the end of a line stay in the console.
    fn feed(&self, editor: &mut LineEditor, decoder: &mut Decoder, echoes: bool) -> io::Result<()> {
        let ends_line =
            |record: &INPUT_RECORD| Key::of(record).is_some_and(|key| key.is_one_of(&LINE_ENDS));
        editor.edit(decoder, echoes);
        let (mut records, mut taken) = (vec![INPUT_RECORD::default(); SMALL_BATCH], 0);
        let mut has_line = decoder.has_answer();
        while !has_line && taken < MOST_DISCARDED {
            let queued = console::peek(self.as_handle(), &mut records)?;
            let Some(keys) = queued.split_inclusive(ends_line).next() else { break };
            has_line = keys.last().is_some_and(ends_line);
            let count = keys.len();
            self.take(&mut records[..count], decoder)?;
            editor.receive(decoder);
            taken += count;
            // A full batch means a paste.
            records.resize(if count < records.len() { SMALL_BATCH } else { BATCH }, records[0]);
        }
        if editor.has_new_keys() && !has_line {
            // At each key, since another library may have added a handler in front of ours.
            handler::listen_for_ctrl_c();
        }
        editor.edit(decoder, echoes);
        Ok(())
    }

    /// Switching screen buffers drops records but leaves the handle signaled. To clear it, add a
    /// record and read that. A flush would clear it too, but could lose a key. True if text has
    /// come meanwhile.
    fn clear_false_signal(&self, decoder: &mut Decoder) -> io::Result<bool> {
        if !is_signaled(self.as_handle()) {
            return Ok(false);
        }
        add_placeholder();
        self.has_text(decoder)
    }

    /// Removes up to as many records as fit, and decodes them.
    fn take(&self, records: &mut [INPUT_RECORD], decoder: &mut Decoder) -> io::Result<()> {
        for record in console::read(self.as_handle(), records)? {
            if u32::from(record.EventType) == WINDOW_BUFFER_SIZE_EVENT {
                handler::deliver(Signal::Resize);
            }
            Key::of(record).into_iter().for_each(|key| decoder.add(key));
        }
        Ok(())
    }
}

impl AsHandle for Console {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

impl Filter for Console {
    fn is_ready(&self) -> io::Result<bool> {
        // An error counts: `try_read` will meet it too, and report it.
        Ok(self.has_text(&mut *lock_if_alive(&DECODER)?).unwrap_or(true))
    }

    /// The handle does not show a line that is handed over because line input was turned off. Nor
    /// does it show decoded text, if other code has flushed our placeholder away.
    fn watch_briefly(&self) -> io::Result<()> {
        let decoder = &mut *lock_if_alive(&DECODER)?;
        let _ = self.cook(decoder); // The wait will meet the error too.
        if decoder.has_answer() && !is_signaled(self.as_handle()) {
            add_placeholder();
        }
        Ok(())
    }

    fn is_watched_per_wait(&self) -> bool {
        true
    }

    fn confirm(&self) -> io::Result<bool> {
        Ok(self.is_ready()?
            || self.clear_false_signal(&mut *lock_if_alive(&DECODER)?).unwrap_or(true))
    }
}
