//! The console's screen: writing text, and what echoing needs.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::ptr::null;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, COORD, FillConsoleOutputCharacterW, GetConsoleScreenBufferInfo,
    SetConsoleCursorPosition, WriteConsoleW,
};

use super::error::check;

/// Blocks until all of the text is shown.
pub(crate) fn write(screen: BorrowedHandle<'_>, text: &str) -> io::Result<()> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let (screen, mut unsent) = (screen.as_raw_handle(), &units[..]);
    while !unsent.is_empty() {
        let (length, mut count) = (unsent.len() as u32, 0);
        // SAFETY: it reads that many units, and writes a count.
        check(unsafe { WriteConsoleW(screen, unsent.as_ptr(), length, &mut count, null()) })?;
        if count == 0 {
            return Err(io::Error::other("the console has taken none of the text"));
        }
        unsent = unsent.get(count as usize..).unwrap_or_default();
    }
    Ok(())
}

/// For echo, whose failures nobody can be told of.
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

    /// Where the next character will go.
    ///
    /// In virtual-terminal mode the cursor stays in the last column after a write there, and wraps
    /// only at the next one. No call tells whether that cell is still free, so try it with a space.
    pub(crate) fn cursor(&self) -> Option<Cursor> {
        let before = self.reported_cursor()?;
        if (before.cell + 1) % before.row_length != 0 {
            return Some(before);
        }
        self.write(" ");
        let after = self.reported_cursor()?;
        Some(self.move_back(after, i32::from(after != before)))
    }

    fn reported_cursor(&self) -> Option<Cursor> {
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
        let _ = write(self.0.as_handle(), text);
    }

    /// Blanks the cells before the cursor, and moves it back over them.
    pub(crate) fn erase(&self, cursor: Cursor, cells: i32) -> Cursor {
        let first = self.move_back(cursor, cells);
        let (screen, count) = (self.0.as_raw_handle(), (cursor.cell - first.cell) as u32);
        // SAFETY: the console checks the handle and the place, and the count is writable.
        unsafe { FillConsoleOutputCharacterW(screen, b' '.into(), count, first.place(), &mut 0) };
        first
    }

    fn move_back(&self, cursor: Cursor, cells: i32) -> Cursor {
        let moved = Cursor { cell: (cursor.cell - cells).max(0), ..cursor };
        // SAFETY: the console checks the handle and the place.
        unsafe { SetConsoleCursorPosition(self.0.as_raw_handle(), moved.place()) };
        moved
    }
}

impl Cursor {
    /// For a move of less than a row, which may have scrolled the screen.
    pub(crate) fn cells_since(self, before: Self) -> i32 {
        (self.cell - before.cell).rem_euclid(self.row_length)
    }

    /// It compares only the columns, since the screen may have scrolled.
    pub(crate) fn is_cells_past(self, before: Self, cells: usize) -> bool {
        self.cells_since(before) as usize == cells % self.row_length as usize
    }

    fn place(self) -> COORD {
        COORD { X: (self.cell % self.row_length) as i16, Y: (self.cell / self.row_length) as i16 }
    }
}
