//! Putting keys back at the head of the console's queue, which Windows only lets us add to at its
//! tail. So the queue is emptied, and written again behind them.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle};
use std::time::Duration;

use windows_sys::Win32::System::Console::{ENABLE_VIRTUAL_TERMINAL_INPUT, INPUT_RECORD};

use super::keys::press;
use crate::sys::Deadline;
use crate::sys::windows::kernel::console::{self, is_marker, key_record, marker};
use crate::sys::windows::wait::{BorrowedObject, wait};

/// After a round that a paste has spoilt, the next waits for a pause this long.
const PAUSE: Duration = Duration::from_millis(2);

/// A flood that never pauses ends the rounds at this many records, although a few may then be out
/// of order.
const MOST_RECORDS: usize = 1 << 20;

/// A key that arrives between emptying and writing would be ahead of ours. So they are written
/// between two markers, and go round again until the first marker is at the head.
pub(super) fn put_back(units: impl Iterator<Item = u16>) -> io::Result<()> {
    let mut records: Vec<INPUT_RECORD> = units.map(press).collect();
    if records.is_empty() {
        return Ok(());
    }
    // Our own handle may be read-only.
    let console = console::open_console()?;
    let console = console.as_handle();
    records.extend(drain(console, Duration::ZERO)?.into_iter().filter(|it| !is_marker(it)));
    loop {
        // While output is paused, the console swallows one key. So the first has no text.
        write(console, &[&[marker(), key_record(0, 0, 0)], &records[..], &[marker()]].concat())?;
        let is_in_place = console::peek(console, &mut [marker()])?.iter().all(is_marker);
        if is_in_place || records.len() >= MOST_RECORDS {
            return Ok(());
        }
        let queued: Vec<INPUT_RECORD> = drain(console, PAUSE)?;
        records = match queued.split(is_marker).collect::<Vec<_>>()[..] {
            [early, ours, late] => [ours, early, late].concat(),
            // Another reader has begun on them.
            ref parts => parts.concat(),
        };
    }
}

/// Takes records until none has come for `pause`.
fn drain(console: BorrowedHandle<'_>, pause: Duration) -> io::Result<Vec<INPUT_RECORD>> {
    let (mut all, mut batch) = (Vec::new(), vec![INPUT_RECORD::default(); 1024]);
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
    Ok(all)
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
