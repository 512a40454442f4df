//! An input's buffer, and splitting it into lines.

use std::collections::TryReserveError;
use std::io::{self, BufRead, ErrorKind};
use std::mem;

const LONGEST_LINE: usize = 64 << 20;

/// Windows' tools start a UTF-8 file with this.
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// A read asks for twice what the last one returned, within these bounds.
const SHORTEST_READ: usize = 4 << 10;
const LONGEST_READ: usize = 64 << 10;

/// The result of [`Input::read_line`](crate::Input::read_line).
#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    /// A line, without its `\n` or `\r\n`.
    Text(String),
    /// Time ran out. An unfinished line stays buffered.
    TimedOut,
    /// End of file.
    End,
}

/// Turns the bytes of a line into its text. A call through a pointer would add a tenth to the time
/// of a short line.
pub(crate) trait Decode: Copy + Fn(Vec<u8>) -> io::Result<String> {}

impl<F: Copy + Fn(Vec<u8>) -> io::Result<String>> Decode for F {}

#[inline]
pub(crate) fn decode_strictly(line: Vec<u8>) -> io::Result<String> {
    String::from_utf8(line).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// `String::from_utf8_lossy` would abort if memory could not hold the text, which can be three
/// times as long as the line.
#[inline]
pub(crate) fn decode_lossily(line: Vec<u8>) -> io::Result<String> {
    String::from_utf8(line).or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            let replacement: &str = if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" };
            text.try_reserve(chunk.valid().len() + replacement.len()).map_err(|_| no_memory())?;
            text.push_str(chunk.valid());
            text.push_str(replacement);
        }
        Ok(text)
    })
}

fn no_memory() -> io::Error {
    io::Error::new(ErrorKind::OutOfMemory, "there is no memory for a line this long")
}

#[derive(Default)]
pub(super) struct Lines {
    /// The buffered bytes are from `start` to `end`. The rest is spare room, which is kept so that
    /// it is zeroed only once.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// How many buffered bytes have been searched for a newline.
    searched: usize,
    last_read: usize,
    /// The first line has been reported as too long, so `next` skips it.
    is_skipping: bool,
    /// A read has returned 0, and that has not been reported yet. A terminal would not repeat it.
    is_at_end: bool,
    /// Some read has returned or skipped the input's first byte.
    is_past_start: bool,
}

impl Lines {
    pub(super) fn is_empty(&self) -> bool {
        self.start == self.end && !self.is_at_end
    }

    pub(super) fn clear(&mut self) {
        *self = Self { is_past_start: self.is_past_start, ..Self::default() };
    }

    /// Returns buffered bytes. If there are none, it passes `buffer` to `read`.
    pub(super) fn read(
        &mut self,
        buffer: &mut [u8],
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut count: usize = buffer.len().min(self.end - self.start);
        if count > 0 {
            buffer[..count].copy_from_slice(&self.bytes[self.start..][..count]);
            self.consume(count);
        } else if !mem::take(&mut self.is_at_end) {
            count = read(buffer)?;
            self.is_past_start |= count > 0;
        }
        self.is_skipping = self.is_skipping && count > 0 && !buffer[..count].contains(&b'\n');
        Ok(count)
    }

    /// Reads once into the buffer, at most `most` bytes.
    pub(super) fn fill(
        &mut self,
        most: usize,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let room: usize = (2 * self.last_read).clamp(SHORTEST_READ, LONGEST_READ).min(most);
        if self.make_room(room).is_err() {
            // Skipping the line frees its memory, so the next one can be read.
            self.is_skipping |= self.start < self.end;
            return Err(no_memory());
        }
        self.last_read = read(&mut self.bytes[self.end..][..room])?;
        self.end += self.last_read;
        self.is_at_end = self.last_read == 0;
        Ok(self.last_read)
    }

    /// Returns the next line or end of file, or `None` if that needs another `fill`.
    pub(super) fn next(&mut self, decode: impl Decode) -> io::Result<Option<Line>> {
        if self.is_skipping {
            let length: Option<usize> = self.find_newline();
            self.consume(length.unwrap_or(self.end - self.start));
            self.is_skipping = length.is_none() && !self.is_at_end;
        }
        if !self.is_past_start {
            self.skip_byte_order_mark();
        }
        let length: Option<usize> = self.find_newline();
        let held: &[u8] = &self.bytes[self.start..self.end];
        let text: &[u8] = match length {
            None if self.is_at_end => held,
            // A carriage return that comes last may yet be part of the line's end.
            _ => {
                let text: &[u8] = &held[..length.map_or(held.len(), |length| length - 1)];
                text.strip_suffix(b"\r").unwrap_or(text)
            }
        };
        if text.len() > LONGEST_LINE {
            self.is_skipping = true;
            let message = format!("a line is longer than the limit of {} MiB", LONGEST_LINE >> 20);
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        if length.is_none() && (held.is_empty() || !self.is_at_end) {
            return Ok(mem::take(&mut self.is_at_end).then_some(Line::End));
        }
        let line: Vec<u8> = self.take(text.len(), length.unwrap_or(held.len()));
        decode(line).map(|text| Some(Line::Text(text)))
    }

    /// The mark is skipped only once the first line is whole, since the other reads return it.
    fn skip_byte_order_mark(&mut self) {
        let is_whole: bool = self.is_at_end || self.find_newline().is_some();
        if is_whole && self.bytes[self.start..self.end].starts_with(BYTE_ORDER_MARK) {
            self.consume(BYTE_ORDER_MARK.len());
        }
    }

    /// The length of the first line with its newline, if that is buffered.
    fn find_newline(&mut self) -> Option<usize> {
        let fresh: &[u8] = &self.bytes[self.start + self.searched..self.end];
        // This is std's `memchr`. It cannot fail on a slice.
        let count: usize = { fresh }.skip_until(b'\n').ok()?;
        let is_found: bool = fresh[..count].ends_with(b"\n");
        self.searched += count - usize::from(is_found);
        is_found.then_some(self.searched + 1)
    }

    /// Consumes `length` bytes, and returns the first `kept` of them.
    fn take(&mut self, kept: usize, length: usize) -> Vec<u8> {
        if length <= LONGEST_READ {
            let line: Vec<u8> = self.bytes[self.start..][..kept].to_vec();
            self.consume(length);
            return line;
        }
        // A long line takes the buffer with it, which saves a copy.
        self.is_past_start = true;
        let rest: Vec<u8> = self.bytes[self.start + length..self.end].to_vec();
        let mut line: Vec<u8> = mem::replace(&mut self.bytes, rest);
        line.truncate(self.start + kept);
        line.drain(..self.start);
        self.start = 0;
        self.end = self.bytes.len();
        self.searched = 0;
        line
    }

    fn consume(&mut self, count: usize) {
        self.is_past_start |= count > 0;
        self.start += count;
        self.searched = self.searched.saturating_sub(count);
        if self.bytes.len() > 4 * LONGEST_READ && self.end - self.start <= LONGEST_READ {
            self.bytes = self.bytes[self.start..self.end].to_vec();
            self.start = 0;
            self.end = self.bytes.len();
        }
    }

    fn make_room(&mut self, room: usize) -> Result<(), TryReserveError> {
        const LARGEST: usize = LONGEST_LINE + 4 * LONGEST_READ;
        // Move the buffered bytes only when that costs no more than reading the consumed ones did.
        if self.start > 0 && (self.start >= self.end - self.start || self.end + room > LARGEST) {
            self.bytes.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        let needed: usize = self.end + room;
        if needed > self.bytes.capacity() {
            // Doubling would take twice the limit for a line that just reaches it.
            let size: usize = if 2 * needed < LONGEST_LINE { 2 * needed } else { LARGEST };
            self.bytes.try_reserve_exact(size - self.bytes.len())?;
        }
        self.bytes.resize(needed.max(self.bytes.len()), 0);
        Ok(())
    }
}
