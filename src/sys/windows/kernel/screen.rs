//! The console's screen, as far as echoing needs it. Nobody can be told of a failure here.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::ptr::null;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, COORD, FillConsoleOutputCharacterW, GetConsoleScreenBufferInfo,
    SetConsoleCursorPosition, WriteConsoleW,
};

pub(crate) struct Screen(File);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// Counted along the rows.
    cell: i32,
    row_length: i32,
}

impl Screen {
    /// The active one, whatever the standard output is.
    pub(crate) fn open() -> Option<Self> {
        File::options().read(true).write(true).open("CONOUT$").ok().map(Self)
    }

    pub(crate) fn cursor(&self) -> Option<Cursor> {
        let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
        // SAFETY: the console checks the handle, and `info` is writable.
        let is_known =
            unsafe { GetConsoleScreenBufferInfo(self.0.as_raw_handle(), &mut info) } != 0;
        let (COORD { X: column, Y: row }, row_length) =
            (info.dwCursorPosition, i32::from(info.dwSize.X));
        let cell = i32::from(row) * row_length + i32::from(column);
        (is_known && row_length > 0).then_some(Cursor { cell, row_length })
    }

    pub(crate) fn write(&self, text: &str) {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: it reads that many units, and writes a count.
        unsafe {
            WriteConsoleW(
                self.0.as_raw_handle(),
                units.as_ptr(),
                units.len() as u32,
                &mut 0,
                null(),
            )
        };
    }

    /// Blanks the cells before the cursor, and moves it back over them.
    pub(crate) fn erase(&self, Cursor { cell, row_length }: Cursor, cells: i32) {
        let (screen, first) = (self.0.as_raw_handle(), (cell - cells).max(0));
        let place = COORD { X: (first % row_length) as i16, Y: (first / row_length) as i16 };
        // SAFETY: the console checks the handle and the place, and the count is writable.
        unsafe {
            FillConsoleOutputCharacterW(screen, b' '.into(), (cell - first) as u32, place, &mut 0);
            SetConsoleCursorPosition(screen, place);
        }
    }
}

impl Cursor {
    /// For a move of less than a row, which may have scrolled the screen.
    pub(crate) fn cells_since(self, before: Self) -> i32 {
        (self.cell - before.cell).rem_euclid(self.row_length)
    }
}
