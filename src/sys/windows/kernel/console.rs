//! The console's input queue, its mode and its control handlers.

use std::fs::File;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, mem};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Console::{
    GetConsoleMode, INPUT_RECORD, KEY_EVENT, KEY_EVENT_RECORD, KEY_EVENT_RECORD_0, MENU_EVENT,
    PeekConsoleInputW, ReadConsoleInputW, SetConsoleCtrlHandler, SetConsoleMode,
    WriteConsoleInputW,
};
use windows_sys::core::BOOL;

use super::error::check;
use super::library::{Function, pin_module, system_function};
use crate::sys::sync::{Mutex, lock_if_alive};

/// The process's console, whatever its standard input is.
pub(crate) fn open_console() -> io::Result<File> {
    File::options().read(true).write(true).open("CONIN$")
}

pub(crate) fn mode(console: BorrowedHandle<'_>) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the console checks the handle, and `mode` is writable.
    check(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) }).map(|()| mode)
}

pub(crate) fn set_mode(console: BorrowedHandle<'_>, mode: u32) -> io::Result<()> {
    // SAFETY: the console checks the handle and the mode.
    check(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

pub(crate) fn peek<'a>(
    console: BorrowedHandle<'_>,
    records: &'a mut [INPUT_RECORD],
) -> io::Result<&'a [INPUT_RECORD]> {
    let console = console.as_raw_handle();
    let mut count = 0;
    // SAFETY: it writes at most the given number of records, and their count.
    check(unsafe {
        PeekConsoleInputW(console, records.as_mut_ptr(), records.len() as u32, &mut count)
    })?;
    Ok(&records[..count as usize])
}

/// Removes up to as many records as fit. Call it only after a peek has found some.
pub(crate) fn read<'a>(
    console: BorrowedHandle<'_>,
    records: &'a mut [INPUT_RECORD],
) -> io::Result<&'a [INPUT_RECORD]> {
    const CONSOLE_READ_NOWAIT: u16 = 2;
    let console = console.as_raw_handle();
    let mut count = 0;
    let address = records.as_mut_ptr();
    let room = records.len() as u32;
    // SAFETY: both calls write at most the given number of records, and their count.
    check(unsafe {
        match *READ_WITH_FLAGS {
            Some(read) => read(console, address, room, &mut count, CONSOLE_READ_NOWAIT),
            None => ReadConsoleInputW(console, address, room, &mut count),
        }
    })?;
    Ok(&records[..count as usize])
}

type ReadWithFlags =
    unsafe extern "system" fn(HANDLE, *mut INPUT_RECORD, u32, *mut u32, u16) -> BOOL;

/// Ctrl-Break empties the queue, so a plain read can block even straight after a peek. This one
/// cannot. It has no import library, and Wine's is a stub that ends the process.
static READ_WITH_FLAGS: LazyLock<Option<ReadWithFlags>> = LazyLock::new(|| {
    let is_wine = system_function("ntdll.dll", c"wine_get_version").is_ok();
    let read = system_function("kernel32.dll", c"ReadConsoleInputExW").ok().filter(|_| !is_wine)?;
    // SAFETY: that is its signature.
    Some(unsafe { mem::transmute::<Function, ReadWithFlags>(read) })
});

/// The command of our own menu records. Every reader is to ignore such records.
const MARKER: u32 = 0x7761_6974;

pub(crate) fn marker() -> INPUT_RECORD {
    let mut record = INPUT_RECORD { EventType: MENU_EVENT as u16, ..Default::default() };
    record.Event.MenuEvent.dwCommandId = MARKER;
    record
}

pub(crate) fn is_marker(record: &INPUT_RECORD) -> bool {
    // SAFETY: it is a menu record.
    u32::from(record.EventType) == MENU_EVENT
        && unsafe { record.Event.MenuEvent.dwCommandId } == MARKER
}

/// Adds them at the queue's tail, with nothing in between.
pub(crate) fn write(console: BorrowedHandle<'_>, records: &[INPUT_RECORD]) -> io::Result<()> {
    let console = console.as_raw_handle();
    let count = records.len() as u32;
    // SAFETY: it reads that many records, and writes a count.
    check(unsafe { WriteConsoleInputW(console, records.as_ptr(), count, &mut 0) })
}

/// Signals the console with a record that has no text. Our own handle may be read-only.
pub(crate) fn add_placeholder() {
    // If this fails, waits still find the text by asking the filter.
    let _ = open_console().and_then(|console| write(console.as_handle(), &[marker()]));
}

/// One press of a key. `held` is the state of the control keys.
pub(crate) fn key_record(unit: u16, key_code: u16, scan_code: u16, held: u32) -> INPUT_RECORD {
    let mut record = INPUT_RECORD { EventType: KEY_EVENT as u16, ..Default::default() };
    record.Event.KeyEvent = KEY_EVENT_RECORD {
        bKeyDown: 1,
        wRepeatCount: 1,
        wVirtualKeyCode: key_code,
        wVirtualScanCode: scan_code,
        uChar: KEY_EVENT_RECORD_0 { UnicodeChar: unit },
        dwControlKeyState: held,
    };
    record
}

/// A key record's details, and its UTF-16 unit. `None` for any other record.
pub(crate) fn key_of(record: &INPUT_RECORD) -> Option<(KEY_EVENT_RECORD, u16)> {
    if u32::from(record.EventType) != KEY_EVENT {
        return None;
    }
    // SAFETY: it is a key record, and `peek` and `read` fill in the wide character.
    Some(unsafe { (record.Event.KeyEvent, record.Event.KeyEvent.uChar.UnicodeChar) })
}

type ControlHandler = extern "system" fn(u32) -> BOOL;

/// How many of our handlers are dealing with a close or a shutdown. If a catcher gets the event,
/// the handler never returns, and stays counted.
pub(crate) static ENDING: AtomicUsize = AtomicUsize::new(0);

/// Two addresses for one handler. Adding one and then removing the other moves it to the front of
/// Windows' list, with no moment at which it would miss an event.
pub(crate) struct Twins {
    handlers: [ControlHandler; 2],
    /// The one that was added last.
    installed: Mutex<usize>,
}

impl Twins {
    pub(crate) const fn new(handlers: [ControlHandler; 2]) -> Self {
        Self { handlers, installed: Mutex::new(0) }
    }

    /// This blocks while any handler runs.
    pub(crate) fn move_to_front(&self) -> io::Result<()> {
        if ENDING.load(SeqCst) > 0 {
            return Ok(());
        }
        let mut installed = lock_if_alive(&self.installed)?;
        let old = *installed;
        let new = 1 - *installed;
        pin_module()?;
        // SAFETY: the handler is in a pinned module.
        check(unsafe { SetConsoleCtrlHandler(Some(self.handlers[new]), true.into()) })?;
        if ENDING.load(SeqCst) == 0 {
            // SAFETY: the address is only compared with those in the list, where it may not be.
            unsafe { SetConsoleCtrlHandler(Some(self.handlers[old]), false.into()) };
        }
        *installed = new;
        Ok(())
    }
}
