//! The console's screen: writing text, and what echoing needs.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::ptr::null;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, COORD, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    FillConsoleOutputCharacterW, GetConsoleScreenBufferInfo, ReadConsoleOutputCharacterW,
    SetConsoleCursorPosition, WriteConsoleW,
};

use super::console;
use super::error::check;

/// Blocks until all of the text is shown.
pub(crate) fn write(screen: BorrowedHandle<'_>, text: &str) -> io::Result<()> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let screen = screen.as_raw_handle();
    let mut unsent = &units[..];
    while !unsent.is_empty() {
        let length = unsent.len() as u32;
        let mut count = 0;
        // SAFETY: it reads that many units, and writes a count.
        check(unsafe { WriteConsoleW(screen, unsent.as_ptr(), length, &mut count, null()) })?;
        if count == 0 {
            return Err(io::Error::other("the console has taken none of the text"));
        }
        unsent = unsent.get(count as usize..).unwrap_or_default();
    }
    Ok(())
}

/// For echo, which has no way to report a failure.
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

    /// Where the next character will go. It may blank that cell.
    ///
    /// In virtual-terminal mode the cursor stays in the last column after a write there, and wraps
    /// only at the next one. No call reports whether that cell is still free, so try it with a space.
    pub(crate) fn cursor(&self) -> Option<Cursor> {
        let before: Cursor = self.reported_cursor()?;
        let wraps_late = |mode: u32| mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING != 0;
        if before.column_at(1) != 0 || !console::mode(self.0.as_handle()).is_ok_and(wraps_late) {
            return Some(before);
        }
        self.write(" ");
        let after: Cursor = self.reported_cursor()?;
        Some(self.move_by(after, if after == before { 0 } else { -1 }))
    }

    pub(crate) fn reported_cursor(&self) -> Option<Cursor> {
        let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
        // SAFETY: the console checks the handle, and `info` is writable.
        check(unsafe { GetConsoleScreenBufferInfo(self.0.as_raw_handle(), &mut info) }).ok()?;
        let COORD { X: column, Y: row } = info.dwCursorPosition;
        let row_length: i32 = info.dwSize.X.into();
        let cell: i32 = i32::from(row) * row_length + i32::from(column);
        (row_length > 0).then_some(Cursor { cell, row_length })
    }

    pub(crate) fn write(&self, text: &str) {
        let _ = write(self.0.as_handle(), text);
    }

    /// Reads `count` cells, starting `distance` cells from the cursor. It leaves out those above the
    /// top. A character of two cells is one unit. Returns `None` if reading is not allowed.
    pub(crate) fn read(&self, cursor: Cursor, distance: i32, count: i32) -> Option<Vec<u16>> {
        let first: Cursor = cursor.moved_by(distance);
        let count: i32 = cursor.cell + distance + count - first.cell;
        let mut units: Vec<u16> = vec![0; count.max(0) as usize];
        let screen = self.0.as_raw_handle();
        let room: u32 = units.len() as u32;
        let mut length: u32 = 0;
        // SAFETY: it writes at most `room` units, and their count.
        check(unsafe {
            ReadConsoleOutputCharacterW(
                screen,
                units.as_mut_ptr(),
                room,
                first.place(),
                &mut length,
            )
        })
        .ok()?;
        units.truncate(length as usize);
        Some(units)
    }

    /// Blanks `count` cells from the cursor on.
    pub(crate) fn blank(&self, cursor: Cursor, count: i32) {
        let screen = self.0.as_raw_handle();
        // SAFETY: the console checks the handle and the place, and the count is writable.
        unsafe {
            FillConsoleOutputCharacterW(screen, b' '.into(), count as u32, cursor.place(), &mut 0)
        };
    }

    /// Moves the cursor along the rows, but not past the top.
    pub(crate) fn move_by(&self, cursor: Cursor, distance: i32) -> Cursor {
        let moved: Cursor = cursor.moved_by(distance);
        // SAFETY: the console checks the handle and the place.
        unsafe { SetConsoleCursorPosition(self.0.as_raw_handle(), moved.place()) };
        moved
    }
}

impl Cursor {
    pub(crate) fn cell(self) -> i32 {
        self.cell
    }

    pub(crate) fn row_length(self) -> i32 {
        self.row_length
    }

    /// The column of the cell that is `distance` cells further along the rows.
    pub(crate) fn column_at(self, distance: i32) -> i32 {
        (self.cell + distance).rem_euclid(self.row_length)
    }

    fn moved_by(self, distance: i32) -> Self {
        Self { cell: (self.cell + distance).max(0), ..self }
    }

    fn place(self) -> COORD {
        COORD { X: self.column_at(0) as i16, Y: (self.cell / self.row_length) as i16 }
    }
}
