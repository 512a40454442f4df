//! Showing the line that is being edited.
//!
//! Only the console knows how wide a code point is, and which ones make one character. So each that
//! is not ASCII is written alone, and measured by how far the cursor moves. Places are kept as
//! *offsets*, counted in cells from the line's start, so that scrolling does not change them.

use super::line::Line;
use crate::sys::windows::kernel::screen::{Cursor, Screen};

const TAB_WIDTH: i32 = 8;

/// What we last drew.
pub(super) struct Echo {
    /// The offset at which each code point ends.
    ends: Vec<i32>,
    /// Where we left the cursor, and the offset of that place.
    cursor: Option<(Cursor, i32)>,
    /// How the cells read back. `None` if the console does not allow that.
    cells: Option<Vec<u16>>,
}

/// The cursor, while we draw.
struct Pen {
    screen: Screen,
    cursor: Cursor,
    offset: i32,
}

impl Echo {
    pub(super) const fn new() -> Self {
        Self { ends: Vec::new(), cursor: None, cells: None }
    }

    /// Brings the screen up to date, and tells `line` which of its code points join.
    pub(super) fn draw(&mut self, line: &mut Line) {
        match Screen::open().and_then(|screen| self.redraw(screen, line)) {
            Some(pen) => {
                self.cursor = Some((pen.cursor, pen.offset));
                self.cells = pen.screen.read(pen.cursor, -pen.offset, self.end());
            }
            None => *self = Self::new(),
        }
    }

    /// Draws a line whose caret is at its end, and then `ending`.
    pub(super) fn finish(mut self, line: &mut Line, ending: &str) {
        if let Some(pen) = Screen::open().and_then(|screen| self.redraw(screen, line)) {
            pen.screen.write(ending);
        }
    }

    /// Blanks the echo, unless other output has disturbed it.
    pub(super) fn erase(self) {
        if self.ends.is_empty() {
            return;
        }
        let Some(screen) = Screen::open() else { return };
        let Some((cursor, offset)) = self.locate(&screen) else { return };
        let mut pen = Pen { screen, cursor, offset };
        pen.move_to(0);
        pen.blank_up_to(self.end());
    }

    fn end(&self) -> i32 {
        self.offset_of(self.ends.len())
    }

    fn offset_of(&self, index: usize) -> i32 {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// Returns the cursor and its offset, if the echo is still on the screen beside it.
    fn locate(&self, screen: &Screen) -> Option<(Cursor, i32)> {
        let (before, old_offset) = self.cursor.filter(|_| !self.ends.is_empty())?;
        let now: Cursor = screen.reported_cursor()?;
        let Some(cells) = &self.cells else {
            return (now == before).then_some((now, old_offset));
        };
        let is_resized: bool = now.row_length() != before.row_length();
        let is_at = |offset: &i32| {
            let has_same_start: bool = now.column_at(-offset) == before.column_at(-old_offset);
            (has_same_start || is_resized)
                && screen.read(now, -offset, self.end()).as_ref() == Some(cells)
        };
        // A program that prints its prompt again leaves the cursor at the line's start.
        [old_offset, 0].into_iter().find(is_at).map(|offset| (now, offset))
    }

    /// Draws from the first change on. Returns `None` if it has lost track of the cursor.
    fn redraw(&mut self, screen: Screen, line: &mut Line) -> Option<Pen> {
        let mut first_change: Option<usize> = line.take_first_change();
        let mut pen: Pen = match self.locate(&screen) {
            Some((cursor, offset)) => Pen { screen, cursor, offset },
            None => {
                self.ends.clear();
                first_change = Some(0);
                Pen { cursor: screen.cursor()?, screen, offset: 0 }
            }
        };
        if let Some(mut first) = first_change {
            let mut old_end: i32 = self.end();
            pen.move_to(self.offset_of(first));
            // That place has scrolled off the top, so the whole line starts there anew.
            if pen.offset != self.offset_of(first) {
                old_end -= std::mem::take(&mut pen.offset);
                first = 0;
            }
            self.ends.truncate(first);
            self.write_rest(&mut pen, line)?;
            pen.blank_up_to(old_end);
        }
        pen.move_to(self.offset_of(line.caret()));
        Some(pen)
    }

    fn write_rest(&mut self, pen: &mut Pen, line: &mut Line) -> Option<()> {
        // ASCII takes one cell each, so one write can show a whole run.
        let mut run = String::new();
        for index in self.ends.len()..line.points().len() {
            let mut joins: bool = false;
            match line.points()[index].value {
                '\t' => {
                    let column: i32 = pen.cursor.column_at(run.len() as i32);
                    let left_in_row: i32 = pen.cursor.row_length() - column;
                    let width: i32 = (TAB_WIDTH - column % TAB_WIDTH).min(left_in_row);
                    run.push_str(&" ".repeat(width as usize));
                }
                control @ '\0'..' ' => run.extend(['^', char::from(control as u8 + b'@')]),
                ascii @ ' '..='~' => run.push(ascii),
                other => {
                    pen.write_ascii(std::mem::take(&mut run))?;
                    joins = pen.write_and_measure(other)?;
                }
            }
            line.set_joins(index, joins);
            self.ends.push(pen.offset + run.len() as i32);
        }
        pen.write_ascii(run)
    }
}

impl Pen {
    /// It stops at the top of the screen.
    fn move_to(&mut self, offset: i32) {
        if offset != self.offset {
            let moved: Cursor = self.screen.move_by(self.cursor, offset - self.offset);
            self.offset += moved.cell() - self.cursor.cell();
            self.cursor = moved;
        }
    }

    fn blank_up_to(&self, end: i32) {
        if end > self.offset {
            self.screen.blank(self.cursor, end - self.offset);
        }
    }

    fn write_ascii(&mut self, mut run: String) -> Option<()> {
        if run.is_empty() {
            return Some(());
        }
        let end: i32 = self.offset + run.len() as i32;
        // At the end of a row the cursor may wrap only with the next character.
        if self.cursor.column_at(run.len() as i32) == 0 {
            run.push(' ');
        }
        let column: i32 = self.cursor.column_at(run.len() as i32);
        self.screen.write(&run);
        self.offset += run.len() as i32;
        // Another column means that other output has come in between.
        self.cursor = self.screen.reported_cursor().filter(|it| it.column_at(0) == column)?;
        self.move_to(end);
        Some(())
    }

    /// Returns whether the console has joined it to the character before.
    fn write_and_measure(&mut self, value: char) -> Option<bool> {
        self.screen.write(value.encode_utf8(&mut [0; 4]));
        let after: Cursor = self.screen.cursor()?;
        // Only columns compare, since the screen may have scrolled.
        let cells: i32 = after.column_at(-self.cursor.column_at(0));
        self.cursor = after;
        self.offset += cells;
        // A character of two cells reads back as one unit.
        let has_widened = || self.screen.read(after, -2, 2).is_some_and(|units| units.len() == 1);
        Some(cells == 0 || cells == 1 && after.cell() >= 2 && has_widened())
    }
}
