//! The console's input queue, with a way to put records back at its head.
//!
//! Windows lets us add only at the tail. So we empty the queue, and write it again behind our own
//! records. A process that may not write to the queue keeps its records here instead.

use std::collections::VecDeque;
use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    ENABLE_VIRTUAL_TERMINAL_INPUT, INPUT_RECORD, WINDOW_BUFFER_SIZE_EVENT,
};

use crate::sys::windows::kernel::console::{self, is_marker, key_record, marker};
use crate::sys::windows::sources::handler;
use crate::sys::windows::wait::{BorrowedObject, wait};
use crate::sys::{Deadline, Signal};

/// After a paste has spoilt one attempt to put records back, the next waits for a pause this long.
const PAUSE: Duration = Duration::from_millis(2);

/// A flood that never pauses ends the attempts at this many records, although a few may then be out
/// of order.
const MOST_RECORDS: usize = 1 << 20;

/// Enough to find the first key, as a rule.
pub(super) const SMALL_BATCH: usize = 64;

/// Changes the records on their way back.
pub(super) type Rewrite = fn(Vec<INPUT_RECORD>) -> Vec<INPUT_RECORD>;

pub(super) struct Queue {
    /// Records that could not go back. They come before all of the console's own.
    kept: VecDeque<INPUT_RECORD>,
}

impl Queue {
    pub(super) const fn new() -> Self {
        Self { kept: VecDeque::new() }
    }

    pub(super) fn keeps_records(&self) -> bool {
        !self.kept.is_empty()
    }

    pub(super) fn peek<'a>(
        &self,
        console: BorrowedHandle<'_>,
        records: &'a mut [INPUT_RECORD],
    ) -> io::Result<&'a [INPUT_RECORD]> {
        let count: usize = self.copy_kept(records, |rest| console::peek(console, rest))?;
        Ok(&records[..count])
    }

    /// Peeks at as many records as `length_of` asks for. If it returns `None`, it gets more, or all.
    pub(super) fn peek_until(
        &self,
        console: BorrowedHandle<'_>,
        length_of: impl Fn(&[INPUT_RECORD]) -> Option<usize>,
    ) -> io::Result<Vec<INPUT_RECORD>> {
        let mut records = vec![INPUT_RECORD::default(); SMALL_BATCH];
        loop {
            let queued: &[INPUT_RECORD] = self.peek(console, &mut records)?;
            let count: usize = length_of(queued).unwrap_or(queued.len());
            if count < records.len() {
                records.truncate(count);
                return Ok(records);
            }
            records.resize(4 * count, INPUT_RECORD::default());
        }
    }

    /// Removes the records that a peek has just found, and delivers any resize among them.
    pub(super) fn take<'a>(
        &mut self,
        console: BorrowedHandle<'_>,
        records: &'a mut [INPUT_RECORD],
    ) -> io::Result<&'a [INPUT_RECORD]> {
        let count: usize = self.copy_kept(records, |rest| console::read(console, rest))?;
        self.kept.drain(..count.min(self.kept.len()));
        let taken: &[INPUT_RECORD] = &records[..count];
        if taken.iter().any(|record| u32::from(record.EventType) == WINDOW_BUFFER_SIZE_EVENT) {
            handler::deliver(Signal::Resize);
        }
        Ok(taken)
    }

    /// Fills `records` from those that we keep, and then by `fetch`. Returns their count.
    fn copy_kept(
        &self,
        records: &mut [INPUT_RECORD],
        fetch: impl FnOnce(&mut [INPUT_RECORD]) -> io::Result<&[INPUT_RECORD]>,
    ) -> io::Result<usize> {
        let (head, rest) = records.split_at_mut(self.kept.len().min(records.len()));
        for (place, record) in head.iter_mut().zip(&self.kept) {
            *place = *record;
        }
        let fetched: usize = if rest.is_empty() { 0 } else { fetch(rest)?.len() };
        Ok(head.len() + fetched)
    }

    /// Puts the records at the head. `rewrite` gets them together with all that follow them.
    pub(super) fn put_back(&mut self, mut records: Vec<INPUT_RECORD>, rewrite: Rewrite) {
        if records.is_empty() {
            return;
        }
        records.extend(self.kept.drain(..));
        if write_at_head(&mut records, rewrite).is_err() {
            self.kept = rewrite(records).into();
        }
    }
}

/// If this fails, `records` holds all that is missing from the console's queue.
///
/// A key that arrives between emptying and writing would be ahead of ours. So ours are written
/// between two markers, and we try again until the first marker is at the head.
fn write_at_head(records: &mut Vec<INPUT_RECORD>, rewrite: Rewrite) -> io::Result<()> {
    // Our own handle may be read-only.
    let console = console::open_console()?;
    let console: BorrowedHandle<'_> = console.as_handle();
    // Find out whether we may write, before we take other readers' keys.
    console::write(console, &[marker()])?;
    drain(console, Duration::ZERO, records)?;
    records.retain(|record| !is_marker(record));
    loop {
        *records = rewrite(std::mem::take(records));
        // While output is paused, the console swallows one key. So the first has no text.
        write(console, &[&[marker(), key_record(0, 0, 0, 0)], &records[..], &[marker()]].concat())?;
        let is_flood: bool = records.len() >= MOST_RECORDS;
        records.clear();
        if is_flood || console::peek(console, &mut [marker()])?.iter().all(is_marker) {
            return Ok(());
        }
        drain(console, PAUSE, records)?;
        *records = match records.split(is_marker).collect::<Vec<_>>()[..] {
            [early, ours, late] => [ours, early, late].concat(),
            // Another reader has begun on them.
            ref parts => parts.concat(),
        };
    }
}

/// Moves records from the console to `all`, until none has come for `pause`.
fn drain(
    console: BorrowedHandle<'_>,
    pause: Duration,
    all: &mut Vec<INPUT_RECORD>,
) -> io::Result<()> {
    let mut batch = vec![INPUT_RECORD::default(); 1024];
    let mut has_waited = pause.is_zero();
    while all.len() < MOST_RECORDS {
        if !console::peek(console, &mut batch[..1])?.is_empty() {
            all.extend_from_slice(console::read(console, &mut batch)?);
            has_waited = pause.is_zero();
        } else if std::mem::replace(&mut has_waited, true) {
            break;
        } else {
            wait(&[BorrowedObject::foreign(console)], Deadline::after(pause))?;
        }
    }
    Ok(())
}

/// In virtual-terminal mode the console would translate the keys a second time.
fn write(console: BorrowedHandle<'_>, records: &[INPUT_RECORD]) -> io::Result<()> {
    let mode: u32 = console::mode(console)?;
    if mode & ENABLE_VIRTUAL_TERMINAL_INPUT == 0 {
        return console::write(console, records);
    }
    console::set_mode(console, mode & !ENABLE_VIRTUAL_TERMINAL_INPUT)?;
    console::write(console, records).and(console::set_mode(console, mode))
}
