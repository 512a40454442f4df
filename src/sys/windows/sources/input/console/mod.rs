//! A console's input, as the text of its key records.
//!
//! In raw mode a key leaves the console's queue only when its text is asked for. In line mode a wait
//! has to take keys to echo them, and puts them back once the line is finished. Either way another
//! reader gets what we have not read. While we keep text, a placeholder record signals the handle.

mod editor;
mod keys;
mod queue;

use std::io::{self, Read};
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::System::Console::{
    ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, INPUT_RECORD, WINDOW_BUFFER_SIZE_EVENT,
};

use self::editor::{LINE_ENDS, LineEditor};
use self::keys::{Decoder, Key, is_plain};
use self::queue::put_back;
use crate::sys::Signal;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::console::{self, add_placeholder};
use crate::sys::windows::kernel::handle::is_signaled;
use crate::sys::windows::sources::{ctrl_c, handler};
use crate::sys::windows::wait::object::Filter;

/// The most records that one call fetches in raw mode.
const BATCH: usize = 1024;

/// Enough to find the first key, as a rule.
const SMALL_BATCH: usize = 64;

/// One look gives up after this many records without text, so that a flood cannot hold it.
const MOST_DISCARDED: usize = 1 << 16;

/// A process has one console.
static KEYBOARD: Mutex<Keyboard> =
    Mutex::new(Keyboard { decoder: Decoder::new(), editor: LineEditor::new(), consoles: 0 });

struct Keyboard {
    decoder: Decoder,
    editor: LineEditor,
    consoles: usize,
}

#[derive(Clone, Copy)]
enum Mode {
    Raw,
    Lines { echoes: bool },
}

pub(super) struct Console {
    handle: OwnedHandle,
    /// The engine holds bytes that it has read ahead.
    is_held: AtomicBool,
}

impl Console {
    pub(super) fn new(handle: OwnedHandle) -> io::Result<Self> {
        lock_if_alive(&KEYBOARD)?.consoles += 1;
        Ok(Self { handle, is_held: AtomicBool::new(false) })
    }

    pub(super) fn gives_lines(&self) -> bool {
        console::mode(self.as_handle()).is_ok_and(|mode| mode & ENABLE_LINE_INPUT != 0)
    }

    pub(super) fn hold(&self, is_held: bool) {
        if !self.is_held.swap(is_held, SeqCst) && is_held {
            add_placeholder();
        }
    }

    pub(super) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let keyboard = &mut *lock_if_alive(&KEYBOARD)?;
        let had_text = !keyboard.decoder.text.is_empty();
        let filled = match self.follow_mode(keyboard)? {
            Mode::Raw => self.fill(&mut keyboard.decoder, buffer.len()),
            Mode::Lines { .. } if had_text => Ok(false),
            Mode::Lines { echoes } => {
                let keys = self.take_keys(&mut self.peek_line()?, &mut keyboard.decoder)?;
                match keyboard.edit(&keys, echoes)? {
                    Some(line) if line.is_empty() => return Ok(0),
                    line => keyboard.decoder.text.extend(line.unwrap_or_default().bytes()),
                }
                Ok(true)
            }
        };
        let count = keyboard.decoder.text.read(buffer)?;
        let has_placeholder = had_text && matches!(filled, Ok(false));
        if !keyboard.decoder.text.is_empty() && !has_placeholder {
            add_placeholder();
        }
        // After some text, an error can wait for the next call.
        if count > 0 {
            return Ok(count);
        }
        // An async read goes straight back to waiting, and a false signal would make that spin.
        filled.and_then(|_| self.clear_false_signal(keyboard))?;
        Err(io::ErrorKind::WouldBlock.into())
    }

    /// The unfinished line goes at Ctrl-C, and goes back to the console if line input is off.
    fn follow_mode(&self, keyboard: &mut Keyboard) -> io::Result<Mode> {
        let mode = console::mode(self.as_handle())?;
        keyboard.heed_ctrl_c();
        if mode & ENABLE_LINE_INPUT != 0 {
            return Ok(Mode::Lines { echoes: mode & ENABLE_ECHO_INPUT != 0 });
        }
        put_back(keyboard.editor.take_back().encode_utf16()).map(|()| Mode::Raw)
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

    /// Whether a read has an answer.
    fn has_text(&self, keyboard: &mut Keyboard) -> io::Result<bool> {
        match self.follow_mode(keyboard)? {
            _ if !keyboard.decoder.text.is_empty() => Ok(true),
            Mode::Raw => self.has_key(&mut keyboard.decoder),
            Mode::Lines { echoes } => self.has_line(keyboard, echoes),
        }
    }

    /// Takes the records that are ahead of the first text.
    fn has_key(&self, decoder: &mut Decoder) -> io::Result<bool> {
        let mut records = [INPUT_RECORD::default(); SMALL_BATCH];
        for _ in 0..MOST_DISCARDED / SMALL_BATCH {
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
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Edits an unfinished line. A finished one is left in the console, or put back there, and
    /// whoever reads it echoes it.
    fn has_line(&self, keyboard: &mut Keyboard, echoes: bool) -> io::Result<bool> {
        let mut records: Vec<INPUT_RECORD> = self.peek_line()?;
        let is_whole = !keyboard.editor.has_begun && records.last().is_some_and(ends_line);
        if is_whole && records.iter().all(is_plain) {
            return Ok(true);
        }
        let keys: String = self.take_keys(&mut records, &mut keyboard.decoder)?;
        if !keys.contains(LINE_ENDS) {
            return keyboard.edit(&keys, echoes).map(|_| false);
        }
        put_back((keyboard.editor.take_back() + &keys).encode_utf16()).map(|()| true)
    }

    /// The records up to the first that ends a line, or else all.
    fn peek_line(&self) -> io::Result<Vec<INPUT_RECORD>> {
        let mut records = vec![INPUT_RECORD::default(); SMALL_BATCH];
        loop {
            let queued = console::peek(self.as_handle(), &mut records)?;
            let count = queued.split_inclusive(ends_line).next().map_or(0, <[_]>::len);
            if count < records.len() {
                records.truncate(count);
                return Ok(records);
            }
            records.resize(4 * count, INPUT_RECORD::default());
        }
    }

    /// The text of these records, which a peek has just found. The decoder has no text of its own.
    fn take_keys(&self, records: &mut [INPUT_RECORD], decoder: &mut Decoder) -> io::Result<String> {
        if !records.is_empty() {
            self.take(records, decoder)?;
        }
        Ok(decoder.take_text())
    }

    /// Switching screen buffers drops records but leaves the handle signaled. To clear it, add a
    /// record and read that. A flush would clear it too, but could lose a key. True if text has
    /// come meanwhile.
    fn clear_false_signal(&self, keyboard: &mut Keyboard) -> io::Result<bool> {
        if !is_signaled(self.as_handle()) {
            return Ok(false);
        }
        add_placeholder();
        self.has_text(keyboard)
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

fn ends_line(record: &INPUT_RECORD) -> bool {
    Key::of(record).is_some_and(|key| key.is_one_of(&LINE_ENDS))
}

impl Keyboard {
    fn heed_ctrl_c(&mut self) {
        if ctrl_c::take_ctrl_c() {
            self.editor = LineEditor::new();
        }
    }

    /// Gives the line, if the keys finish it.
    fn edit(&mut self, keys: &str, echoes: bool) -> io::Result<Option<String>> {
        if !self.editor.has_begun && !keys.is_empty() && !keys.contains(LINE_ENDS) {
            // For each line, since another library may have added a handler in front of ours.
            ctrl_c::listen_for_ctrl_c();
        }
        let Some((line, rest)) = self.editor.edit(keys, echoes) else { return Ok(None) };
        // One record can hold several line ends.
        put_back(rest.encode_utf16()).map(|()| Some(line))
    }
}

/// The last one leaves the unfinished line to the console's next reader.
impl Drop for Console {
    fn drop(&mut self) {
        let Ok(mut keyboard) = lock_if_alive(&KEYBOARD) else { return };
        keyboard.consoles -= 1;
        if keyboard.consoles == 0 {
            keyboard.heed_ctrl_c();
            let (line, half) =
                (keyboard.editor.take_back(), keyboard.decoder.high_surrogate.take());
            let _ = put_back(line.encode_utf16().chain(half)); // It fails if the console has gone.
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
        // An error counts: `try_read` will meet it too, and report it.
        Ok(self.is_held.load(SeqCst)
            || self.has_text(&mut *lock_if_alive(&KEYBOARD)?).unwrap_or(true))
    }

    /// The handle does not show that line input was turned off. Nor does it show text that we keep,
    /// if other code has flushed our placeholder away.
    fn watch_briefly(&self) -> io::Result<()> {
        let keyboard = &mut *lock_if_alive(&KEYBOARD)?;
        if keyboard.editor.has_begun {
            let _ = self.follow_mode(keyboard); // The wait will meet the error too.
        }
        let has_text = self.is_held.load(SeqCst) || !keyboard.decoder.text.is_empty();
        if has_text && !is_signaled(self.as_handle()) {
            add_placeholder();
        }
        Ok(())
    }

    fn is_watched_per_wait(&self) -> bool {
        true
    }

    fn is_ready_after_wake(&self) -> io::Result<bool> {
        Ok(self.is_ready()?
            || self.clear_false_signal(&mut *lock_if_alive(&KEYBOARD)?).unwrap_or(true))
    }
}
