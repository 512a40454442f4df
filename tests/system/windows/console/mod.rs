//! A real console, which each test has to itself. This file has what the tests share.

mod editing;
mod line_mode;
mod put_back;
mod raw_mode;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::io::AsRawHandle;

use waitany::*;
use windows_sys::Win32::System::Console::*;

use crate::support::*;

/// Makes the console the standard input.
fn open() -> Result<Input> {
    let console = Box::leak(Box::new(os::console())).as_raw_handle();
    assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, console) }, 0);
    assert_ne!(unsafe { FlushConsoleInputBuffer(console) }, 0);
    Input::stdin()
}

fn toggle(flags: u32) {
    let console = os::console();
    let mut mode = 0;
    assert_ne!(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) }, 0);
    assert_ne!(unsafe { SetConsoleMode(console.as_raw_handle(), mode ^ flags) }, 0);
}

/// Each read, for as long as there is one.
fn reads(input: &Input, room: usize) -> Vec<String> {
    let mut all = Vec::new();
    let mut bytes = vec![0; room];
    while set_of(&[input]).wait(ms(20)).unwrap().is_some() {
        let count = input.try_read(&mut bytes).unwrap();
        all.push(String::from_utf8_lossy(&bytes[..count]).into());
    }
    assert_error(input.try_read(&mut bytes), ErrorKind::WouldBlock, &[]);
    all
}

pub fn screen() -> File {
    File::options().read(true).write(true).open("CONOUT$").unwrap()
}

fn screen_info() -> CONSOLE_SCREEN_BUFFER_INFO {
    let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
    assert_ne!(unsafe { GetConsoleScreenBufferInfo(screen().as_raw_handle(), &mut info) }, 0);
    info
}

/// The cursor's column and row.
fn cursor() -> (i16, i16) {
    let COORD { X, Y } = screen_info().dwCursorPosition;
    (X, Y)
}

/// The rows down to the cursor's, and how long a row is.
pub fn shown() -> (Vec<String>, usize) {
    let screen = screen();
    let width = screen_info().dwSize.X as usize;
    let row = |number| {
        let mut units = vec![0; width];
        let start = COORD { X: 0, Y: number };
        // A wide character's two cells are one unit, so there can be fewer units than cells.
        let mut count = 0;
        let read = unsafe {
            let screen = screen.as_raw_handle();
            ReadConsoleOutputCharacterW(screen, units.as_mut_ptr(), width as u32, start, &mut count)
        };
        assert_ne!(read, 0);
        String::from_utf16_lossy(&units[..count as usize]).trim_end().into()
    };
    ((0..=cursor().1).map(row).collect(), width)
}

fn stds_line() -> String {
    io::stdin().lines().next().unwrap().unwrap().trim_end().into()
}

/// The text and the key code of each record in the queue that is a key with text.
fn queued_keys() -> Vec<(char, u16)> {
    let console = os::console();
    let mut records = vec![INPUT_RECORD::default(); 1 << 15];
    let mut count = 0;
    let address = records.as_mut_ptr();
    let room = records.len() as u32;
    assert_ne!(unsafe { PeekConsoleInputW(console.as_raw_handle(), address, room, &mut count) }, 0);
    let keys = records[..count as usize].iter().filter(|it| u32::from(it.EventType) == KEY_EVENT);
    keys.map(|it| unsafe { (it.Event.KeyEvent, it.Event.KeyEvent.uChar.UnicodeChar) })
        .filter(|(key, unit)| key.bKeyDown != 0 && *unit != 0)
        .map(|(key, unit)| (char::from_u32(unit.into()).unwrap(), key.wVirtualKeyCode))
        .collect()
}

fn queued_text() -> String {
    queued_keys().into_iter().map(|(character, _)| character).collect()
}
