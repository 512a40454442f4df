//! Makes lines of typed characters, with echo and backspace.

use std::{iter, mem};

use crate::sys::windows::kernel::screen::{Cursor, Screen};

const CTRL_D: char = '\x04';
const CTRL_Z: char = '\x1a';
/// The second is what the key gives in virtual-terminal mode.
const BACKSPACES: [char; 2] = ['\x08', '\x7f'];

pub(super) const LINE_ENDS: [char; 4] = ['\r', '\n', CTRL_D, CTRL_Z];

pub(super) struct LineEditor {
    line: String,
    /// The widths of the line's last characters, which lie on the screen just before `cursor`.
    widths: Vec<i32>,
    cursor: Option<Cursor>,
    /// It has had a key since it was last finished, or taken back.
    pub(super) has_begun: bool,
}

impl LineEditor {
    pub(super) const fn new() -> Self {
        Self { line: String::new(), widths: Vec::new(), cursor: None, has_begun: false }
    }

    /// If the keys finish the line, this gives it and the keys that are left. An empty line, without
    /// even a newline, is the end of the input.
    pub(super) fn edit<'a>(
        &mut self,
        mut keys: &'a str,
        echoes: bool,
    ) -> Option<(String, &'a str)> {
        if keys.is_empty() {
            return None;
        }
        self.has_begun = true;
        let screen = echoes.then(|| self.open_screen()).flatten();
        let screen = screen.as_ref();
        loop {
            let mut rest = self.add_ascii(keys, screen).chars();
            let character = rest.next()?;
            keys = rest.as_str();
            match character {
                '\r' | '\n' => {
                    screen.iter().for_each(|screen| screen.write("\r\n"));
                    self.line.push('\n');
                    break;
                }
                CTRL_D | CTRL_Z => break,
                _ if BACKSPACES.contains(&character) => self.erase(screen),
                _ => self.add(character, screen),
            }
        }
        Some((mem::replace(self, Self::new()).line, keys))
    }

    /// Gives the unfinished line, and erases its echo.
    pub(super) fn take_back(&mut self) -> String {
        let screen = if self.widths.is_empty() { None } else { self.open_screen() };
        if let Some((screen, cursor)) = screen.zip(self.cursor) {
            screen.erase(cursor, self.widths.iter().sum());
        }
        mem::replace(self, Self::new()).line
    }

    fn open_screen(&mut self) -> Option<Screen> {
        let screen = Screen::open();
        // If something was printed meanwhile, our echo can no longer be erased.
        let cursor = screen.as_ref().and_then(Screen::cursor);
        if mem::replace(&mut self.cursor, cursor) != cursor {
            self.widths.clear();
        }
        screen
    }

    /// Adds the printable ASCII that comes first, and gives the rest. It is one cell each, so one
    /// write can echo it all.
    fn add_ascii<'a>(&mut self, keys: &'a str, screen: Option<&Screen>) -> &'a str {
        let count = keys.bytes().take_while(|key| (b' '..=b'~').contains(key)).count();
        let (run, rest) = keys.split_at(count);
        if count > 0 {
            self.line.push_str(run);
            match self.echo(run, screen) {
                Some((before, after)) if after.is_cells_past(before, count) => {
                    self.widths.extend(iter::repeat_n(1, count));
                }
                _ => self.widths.clear(),
            }
        }
        rest
    }

    /// Only the console knows how wide any other character is.
    fn add(&mut self, character: char, screen: Option<&Screen>) {
        self.line.push(character);
        let text = match character {
            '\0'..' ' => format!("^{}", char::from(character as u8 + b'@')),
            _ => character.to_string(),
        };
        match self.echo(&text, screen) {
            Some((before, after)) => self.widths.push(after.cells_since(before)),
            None => self.widths.clear(),
        }
    }

    /// Gives the cursor before and after.
    fn echo(&mut self, text: &str, screen: Option<&Screen>) -> Option<(Cursor, Cursor)> {
        screen?.write(text);
        mem::replace(&mut self.cursor, screen?.cursor()).zip(self.cursor)
    }

    fn erase(&mut self, screen: Option<&Screen>) {
        self.line.pop();
        if let Some(((screen, cursor), width)) = screen.zip(self.cursor).zip(self.widths.pop()) {
            self.cursor = Some(screen.erase(cursor, width));
        }
    }
}
