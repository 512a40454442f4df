//! Makes lines of typed characters, with echo and backspace.

use std::collections::VecDeque;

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

    /// Goes on until `decoder` has a line or an end to hand out.
    pub(super) fn edit(&mut self, decoder: &mut Decoder, echoes: bool) {
        let screen = (echoes && !self.typed.is_empty()).then(Screen::open).flatten();
        while !decoder.has_answer() {
            let Some(character) = self.typed.pop_front() else { return };
            match character {
                '\r' | '\n' => {
                    screen.iter().for_each(|screen| screen.write("\r\n"));
                    self.line.push('\n');
                    self.finish_line(decoder);
                }
                CTRL_D | CTRL_Z if self.line.is_empty() => decoder.is_at_end = true,
                CTRL_D | CTRL_Z => self.finish_line(decoder),
                _ if BACKSPACES.contains(&character) => self.erase(screen.as_ref()),
                _ => self.add(character, screen.as_ref()),
            }
        }
    }

    /// Hands out all that it has, since line input is off.
    pub(super) fn give_up(&mut self, decoder: &mut Decoder) {
        self.line.extend(self.typed.drain(..));
        self.finish_line(decoder);
    }

    fn finish_line(&mut self, decoder: &mut Decoder) {
        decoder.text.extend(std::mem::take(&mut self.line).bytes());
        decoder.text.make_contiguous();
        self.widths.clear();
    }

    fn add(&mut self, character: char, screen: Option<&Screen>) {
        self.line.push(character);
        let Some((screen, before)) = self.resume(screen) else { return };
        screen.write(&match character {
            '\0'..' ' => format!("^{}", char::from(character as u8 + b'@')),
            _ => character.to_string(),
        });
        self.cursor = screen.cursor();
        self.widths.extend(self.cursor.map(|after| after.cells_since(before)));
    }

    fn erase(&mut self, screen: Option<&Screen>) {
        self.line.pop();
        if let Some(((screen, cursor), width)) = self.resume(screen).zip(self.widths.pop()) {
            screen.erase(cursor, width);
            self.cursor = screen.cursor();
        }
    }

    /// Finds the cursor. If something was printed meanwhile, our echo can no longer be erased.
    fn resume<'a>(&mut self, screen: Option<&'a Screen>) -> Option<(&'a Screen, Cursor)> {
        let cursor = screen.and_then(Screen::cursor);
        if cursor.is_none() || cursor != self.cursor {
            self.widths.clear();
        }
        screen.zip(cursor)
    }
}
