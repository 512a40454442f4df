//! Reading a console's keys, in raw mode and in line mode.
//!
//! In raw mode a key leaves the console's queue only when its text is asked for. In line mode a wait
//! has to take keys to echo them, and it puts the line back once that is finished. Either way,
//! another reader gets what we have not read.

use std::collections::VecDeque;
use std::convert::identity;
use std::io::{self, Read};
use std::os::windows::io::BorrowedHandle;

use windows_sys::Win32::System::Console::{ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, INPUT_RECORD};

use super::editor::{Editor, Finished, Purpose};
use super::keys::{self, Decoder, Ending, Key, Typed, records_of};
use super::queue::{Queue, SMALL_BATCH};
use crate::sys::windows::kernel::console::{self, add_placeholder};
use crate::sys::windows::sources::ctrl_c;

/// The most records that one call fetches in raw mode.
const BATCH: usize = 1024;

/// One check stops after this many records without text, so that a flood cannot block it.
const MOST_DISCARDED: usize = 1 << 16;

pub(super) struct Keyboard {
    queue: Queue,
    decoder: Decoder,
    editor: Editor,
    /// UTF-8 that has left the queue, and has not been read yet.
    text: VecDeque<u8>,
}

#[derive(Clone, Copy)]
pub(super) enum Mode {
    Raw,
    Lines { echoes: bool },
}

impl Keyboard {
    pub(super) const fn new() -> Self {
        Self {
            queue: Queue::new(),
            decoder: Decoder::new(),
            editor: Editor::new(),
            text: VecDeque::new(),
        }
    }

    /// Whether it has input that the console's queue does not show.
    pub(super) fn keeps_input(&self) -> bool {
        !self.text.is_empty() || self.queue.keeps_records()
    }

    pub(super) fn has_unfinished_line(&self) -> bool {
        self.editor.has_begun()
    }

    /// Returns `None` if there is nothing to read.
    pub(super) fn read(
        &mut self,
        console: BorrowedHandle<'_>,
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        let had_text: bool = !self.text.is_empty();
        let has_taken: io::Result<bool> = match self.follow_mode(console)? {
            Mode::Raw => self.fill(console, buffer.len()),
            Mode::Lines { .. } if had_text => Ok(false),
            Mode::Lines { echoes } => {
                if self.read_line(console, echoes)? && self.text.is_empty() {
                    return Ok(Some(0));
                }
                Ok(true)
            }
        };
        let count: usize = self.text.read(buffer)?;
        let has_placeholder: bool = had_text && matches!(has_taken, Ok(false));
        if !self.text.is_empty() && !has_placeholder {
            add_placeholder();
        }
        // After some text, an error can wait for the next call.
        if count > 0 { Ok(Some(count)) } else { has_taken.map(|_| None) }
    }

    /// Whether a read would return anything.
    pub(super) fn is_readable(&mut self, console: BorrowedHandle<'_>) -> io::Result<bool> {
        match self.follow_mode(console)? {
            _ if !self.text.is_empty() => Ok(true),
            Mode::Raw => self.has_key(console),
            Mode::Lines { echoes } => self.has_line(console, echoes),
        }
    }

    /// Applies a Ctrl-C or a change of mode to the unfinished line.
    pub(super) fn follow_mode(&mut self, console: BorrowedHandle<'_>) -> io::Result<Mode> {
        let mode: u32 = console::mode(console)?;
        self.heed_ctrl_c();
        if mode & ENABLE_LINE_INPUT == 0 {
            let (text, _moves) = self.editor.take_back();
            self.queue.put_back(records_of(text), identity);
            return Ok(Mode::Raw);
        }
        let echoes: bool = mode & ENABLE_ECHO_INPUT != 0;
        if echoes {
            self.editor.drop_secret();
        }
        Ok(Mode::Lines { echoes })
    }

    /// Leaves the unfinished line to the console's next reader.
    pub(super) fn release(&mut self) {
        self.heed_ctrl_c();
        let (text, moves) = self.editor.take_back();
        let mut records: Vec<INPUT_RECORD> = records_of([text, moves].concat());
        if let Some(half) = self.decoder.high_surrogate.take() {
            records.push(keys::press(half));
        }
        self.queue.put_back(records, identity);
    }

    /// It reads the records instead of flushing them, so that a resize among them is delivered.
    pub(super) fn discard(&mut self, console: BorrowedHandle<'_>) -> io::Result<()> {
        self.heed_ctrl_c();
        self.editor.discard();
        self.text.clear();
        self.decoder = Decoder::new();
        let mut records: Vec<INPUT_RECORD> = self.queue.peek_until(console, |_| None)?;
        self.queue.take(console, &mut records).map(drop)
    }

    fn heed_ctrl_c(&mut self) {
        if ctrl_c::take_ctrl_c() {
            self.editor.cancel();
        }
    }

    /// Takes records until there are `room` bytes of text, or no more. Returns whether it took any.
    fn fill(&mut self, console: BorrowedHandle<'_>, room: usize) -> io::Result<bool> {
        // A key is two records: down and up.
        let batch: usize = room.saturating_mul(2).clamp(SMALL_BATCH, BATCH);
        let mut records = vec![INPUT_RECORD::default(); batch];
        let mut has_taken: bool = false;
        let mut peeks = 0..MOST_DISCARDED / SMALL_BATCH;
        while self.text.len() < room && peeks.next().is_some() {
            let mut length: usize = self.text.len();
            let is_wanted = |record: &&INPUT_RECORD| {
                let has_room: bool = length < room;
                length += Typed::of(record).map_or(0, Typed::length);
                has_room
            };
            let wanted =
                self.queue.peek(console, &mut records)?.iter().take_while(is_wanted).count();
            if wanted == 0 {
                break;
            }
            has_taken = true;
            self.take_text(console, &mut records[..wanted])?;
        }
        Ok(has_taken)
    }

    /// Takes the records that are ahead of the first text.
    fn has_key(&mut self, console: BorrowedHandle<'_>) -> io::Result<bool> {
        let mut records = [INPUT_RECORD::default(); SMALL_BATCH];
        for _ in 0..MOST_DISCARDED / SMALL_BATCH {
            let queued: &[INPUT_RECORD] = self.queue.peek(console, &mut records)?;
            // The first half of a surrogate pair is no text yet. It has to be taken too, or the
            // handle would stay signaled until the second came.
            if queued.iter().filter_map(Typed::of).any(|typed| !typed.is_half()) {
                return Ok(true);
            }
            match queued.len() {
                0 => return Ok(false),
                count => self.take_text(console, &mut records[..count])?,
            }
            // The queue can change between the peek and the read.
            if !self.text.is_empty() {
                add_placeholder();
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_text(
        &mut self,
        console: BorrowedHandle<'_>,
        records: &mut [INPUT_RECORD],
    ) -> io::Result<()> {
        for record in self.queue.take(console, records)? {
            self.decoder.decode(record, |character| {
                self.text.extend(character.encode_utf8(&mut [0; 4]).bytes());
            });
        }
        Ok(())
    }

    /// Moves the line to `text` if it is finished, and returns whether it was.
    fn read_line(&mut self, console: BorrowedHandle<'_>, echoes: bool) -> io::Result<bool> {
        let records: Vec<INPUT_RECORD> = self.peek_line(console)?;
        let keys: Vec<Key> = self.take_keys(console, records)?;
        let Some(line) = self.editor.edit(&keys, echoes, Purpose::Read) else { return Ok(false) };
        self.text.extend(line.text.bytes());
        if line.ending != Ending::EndOfInput {
            self.text.push_back(b'\n');
        }
        self.queue.put_back(records_of(line.rest.to_vec()), identity);
        Ok(true)
    }

    /// Edits an unfinished line. A finished one is left in the console, or put back there.
    fn has_line(&mut self, console: BorrowedHandle<'_>, echoes: bool) -> io::Result<bool> {
        let records: Vec<INPUT_RECORD> = self.peek_line(console)?;
        if self.leave_plain_line(&records, echoes) {
            return Ok(true);
        }
        let keys: Vec<Key> = self.take_keys(console, records)?;
        let Some(Finished { text, ending, rest }) = self.editor.edit(&keys, echoes, Purpose::Wait)
        else {
            return Ok(false);
        };
        let again = Key::typing(&text).chain([Key::End(ending)]).chain(rest.iter().copied());
        self.queue.put_back(records_of(again), keys::with_plain_endings);
        // That may have joined a line feed to the line's ending, which the editor has to know.
        self.leave_plain_line(&self.peek_line(console)?, echoes);
        Ok(true)
    }

    /// A whole line that needs no editing can stay in the queue. The editor only takes note of it.
    fn leave_plain_line(&mut self, records: &[INPUT_RECORD], echoes: bool) -> bool {
        let has_begun: bool = self.editor.has_begun() || self.decoder.high_surrogate.is_some();
        if has_begun || !records.iter().all(keys::is_plain) {
            return false;
        }
        let keys: Vec<Key> = Decoder::new().keys(records);
        matches!(keys.last(), Some(Key::End(_)))
            && self.editor.edit(&keys, echoes, Purpose::Wait).is_some()
    }

    /// Returns the records up to the first that ends a line, or else all.
    fn peek_line(&self, console: BorrowedHandle<'_>) -> io::Result<Vec<INPUT_RECORD>> {
        let follows_return: bool = self.editor.follows_return();
        self.queue.peek_until(console, |records| keys::length_of_line(records, follows_return))
    }

    fn take_keys(
        &mut self,
        console: BorrowedHandle<'_>,
        mut records: Vec<INPUT_RECORD>,
    ) -> io::Result<Vec<Key>> {
        let keys: Vec<Key> = self.decoder.keys(self.queue.take(console, &mut records)?);
        if !self.editor.has_begun() && matches!(keys.last(), Some(Key::Edit(_))) {
            // For each line, since another library may have added a handler in front of ours.
            ctrl_c::listen_for_ctrl_c();
        }
        Ok(keys)
    }
}
