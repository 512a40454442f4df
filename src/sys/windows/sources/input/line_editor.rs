//! Makes lines of typed characters, with echo and backspace.

use std::collections::VecDeque;
use std::{iter, mem};

use super::keys::Decoder;
use crate::sys::windows::kernel::screen::{Cursor, Screen};

const CTRL_D: char = '\x04';
const CTRL_Z: char = '\x1a';
/// The second is what the key gives in virtual-terminal mode.
const BACKSPACES: [char; 2] = ['\x08', '\x7f'];

pub(super) const LINE_ENDS: [char; 4] = ['\r', '\n', CTRL_D, CTRL_Z];

pub(super) struct LineEditor {
    /// Taken from the console, and not edited yet. One record can hold several line ends.
    typed: VecDeque<char>,
    line: String,
    /// The widths of the line's last characters, which lie on the screen just before `cursor`.
    widths: Vec<i32>,
    cursor: Option<Cursor>,
}

impl LineEditor {
    pub(super) const fn new() -> Self {
        Self { typed: VecDeque::new(), line: String::new(), widths: Vec::new(), cursor: None }
    }

    /// Takes over the decoder's text.
    pub(super) fn receive(&mut self, decoder: &mut Decoder) {
        self.typed.extend(String::from_utf8_lossy(decoder.text.make_contiguous()).chars());
        decoder.text.clear();
    }

    pub(super) fn has_new_keys(&self) -> bool {
        !self.typed.is_empty()
    }

    /// Goes on until `decoder` has a line or an end to hand out.
    pub(super) fn edit(&mut self, decoder: &mut Decoder, echoes: bool) {
        if self.typed.is_empty() || decoder.has_answer() {
            return;
        }
        let screen = echoes.then(Screen::open).flatten();
        let screen = screen.as_ref();
        // If something was printed meanwhile, our echo can no longer be erased.
        let cursor = screen.and_then(Screen::cursor);
        if mem::replace(&mut self.cursor, cursor) != cursor {
            self.widths.clear();
        }
        while !decoder.has_answer() {
            self.add_ascii(screen);
            let Some(character) = self.typed.pop_front() else { return };
            match character {
                '\r' | '\n' => {
                    screen.iter().for_each(|screen| screen.write("\r\n"));
                    self.line.push('\n');
                    self.finish_line(decoder);
                }
                CTRL_D | CTRL_Z if self.line.is_empty() => decoder.is_at_end = true,
                CTRL_D | CTRL_Z => self.finish_line(decoder),
                _ if BACKSPACES.contains(&character) => self.erase(screen),
                _ => self.add(character, screen),
            }
        }
    }

    /// Hands out all that it has, since line input is off.
    pub(super) fn give_up(&mut self, decoder: &mut Decoder) {
        self.line.extend(self.typed.drain(..));
        self.finish_line(decoder);
    }

    fn finish_line(&mut self, decoder: &mut Decoder) {
        decoder.text.extend(mem::take(&mut self.line).bytes());
        decoder.text.make_contiguous();
        self.widths.clear();
    }

    /// Adds the printable ASCII that comes next. It is one cell each, so one write can echo it all.
    fn add_ascii(&mut self, screen: Option<&Screen>) {
        let count = self.typed.iter().take_while(|key| (' '..='~').contains(*key)).count();
        if count == 0 {
            return;
        }
        let run: String = self.typed.drain(..count).collect();
        self.line.push_str(&run);
        match self.echo(&run, screen) {
            Some((before, after)) if after.is_cells_past(before, count) => {
                self.widths.extend(iter::repeat_n(1, count));
            }
            _ => self.widths.clear(),
        }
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
