//! What a console's key records mean: as text, and as the keys of a line.

use std::iter;

use windows_sys::Win32::System::Console::{
    INPUT_RECORD, KEY_EVENT_RECORD, LEFT_ALT_PRESSED, LEFT_CTRL_PRESSED, RIGHT_ALT_PRESSED,
    RIGHT_CTRL_PRESSED, SHIFT_PRESSED,
};

use super::line::Edit;
use crate::sys::windows::kernel::console::{key_of, key_record};

const VK_BACK: u16 = 0x08;
const VK_TAB: u16 = 0x09;
const VK_RETURN: u16 = 0x0D;
const VK_MENU: u16 = 0x12;
const VK_ESCAPE: u16 = 0x1B;
const VK_PRIOR: u16 = 0x21;
const VK_END: u16 = 0x23;
const VK_HOME: u16 = 0x24;
const VK_LEFT: u16 = 0x25;
const VK_UP: u16 = 0x26;
const VK_RIGHT: u16 = 0x27;
const VK_DOWN: u16 = 0x28;
const VK_DELETE: u16 = 0x2E;
const VK_F1: u16 = 0x70;
const VK_F10: u16 = 0x79;

/// The keys that type a NUL with Ctrl: the space bar, and 2, which is also `@`.
const NUL_KEYS: [u16; 2] = [0x20, 0x32];

const CTRL: u32 = LEFT_CTRL_PRESSED | RIGHT_CTRL_PRESSED;
const ALT: u32 = LEFT_ALT_PRESSED | RIGHT_ALT_PRESSED;

const CTRL_D: char = '\x04';
const CTRL_Z: char = '\x1a';

/// No keyboard has this scan code. It marks an Enter that stands for [`Ending::Newline`].
const NEWLINE_MARK: u16 = 0x7761;

/// One UTF-16 unit of text, typed some number of times.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    unit: u16,
    repeats: u16,
}

/// A key, in line mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Edit(Edit),
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// A line feed that comes straight after it belongs to it.
    Return,
    LineFeed,
    /// An Enter that we wrote in place of a line feed, or of a carriage return and its line feed.
    Newline,
    /// Ctrl-Z or Ctrl-D.
    EndOfInput,
}

/// Joins surrogate pairs, whose halves come in separate records.
pub(super) struct Decoder {
    pub(super) high_surrogate: Option<u16>,
}

impl Typed {
    /// Returns `None` for a record that types nothing.
    pub(super) fn of(record: &INPUT_RECORD) -> Option<Self> {
        let (key, unit) = key_of(record)?;
        // A character entered as Alt and digits comes with the release of Alt.
        let types: bool = key.bKeyDown != 0 || key.wVirtualKeyCode == VK_MENU;
        // Keys without text have the unit 0 too. With Alt as well, it is AltGr and a dead key.
        let is_nul: bool = NUL_KEYS.contains(&key.wVirtualKeyCode)
            && key.dwControlKeyState & CTRL != 0
            && key.dwControlKeyState & ALT == 0;
        (types && (unit != 0 || is_nul)).then_some(Self { unit, repeats: key.wRepeatCount.max(1) })
    }

    /// Whether it is the first half of a surrogate pair, and so no text yet.
    pub(super) fn is_half(self) -> bool {
        (0xD800..0xDC00).contains(&self.unit)
    }

    /// How much UTF-8 it adds. A pair's four bytes come with its second half.
    pub(super) fn length(self) -> usize {
        let each: usize = char::from_u32(self.unit.into()).map_or(4, char::len_utf8);
        if self.is_half() { 0 } else { each * usize::from(self.repeats) }
    }
}

impl Decoder {
    pub(super) const fn new() -> Self {
        Self { high_surrogate: None }
    }

    /// Passes each character that the record completes to `add`.
    pub(super) fn decode(&mut self, record: &INPUT_RECORD, mut add: impl FnMut(char)) {
        let Some(typed) = Typed::of(record) else { return };
        let completes: Option<u16> = (!typed.is_half()).then_some(typed.unit);
        let units = [self.high_surrogate, completes].into_iter().flatten();
        let mut characters = char::decode_utf16(units).peekable();
        while let Some(character) = characters.next() {
            let is_this_key: bool = completes.is_some() && characters.peek().is_none();
            let character: char = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            for _ in 0..if is_this_key { typed.repeats } else { 1 } {
                add(character);
            }
        }
        self.high_surrogate = typed.is_half().then_some(typed.unit);
    }

    pub(super) fn keys(&mut self, records: &[INPUT_RECORD]) -> Vec<Key> {
        let mut keys: Vec<Key> = Vec::new();
        for record in records {
            let Some((event, _)) = key_of(record) else { continue };
            if !is_command(&event) {
                self.decode(record, |character| keys.push(Key::of_text(character, &event)));
            } else if let Some(edit) = edit_of_command(&event) {
                keys.extend(iter::repeat_n(Key::Edit(edit), event.wRepeatCount.max(1).into()));
            }
        }
        keys
    }
}

/// Whether the host's line read goes by this key's code, and not by its text.
fn is_command(event: &KEY_EVENT_RECORD) -> bool {
    event.bKeyDown != 0
        && matches!(event.wVirtualKeyCode, VK_ESCAPE | VK_PRIOR..=VK_DELETE | VK_F1..=VK_F10)
}

fn edit_of_command(event: &KEY_EVENT_RECORD) -> Option<Edit> {
    if event.dwControlKeyState & ALT != 0 {
        return None;
    }
    let has_ctrl: bool = event.dwControlKeyState & CTRL != 0;
    Some(match (event.wVirtualKeyCode, has_ctrl) {
        (VK_LEFT, false) => Edit::Left,
        (VK_LEFT, true) => Edit::WordLeft,
        (VK_RIGHT, false) => Edit::Right,
        (VK_RIGHT, true) => Edit::WordRight,
        (VK_HOME, false) => Edit::Home,
        (VK_HOME, true) => Edit::DeleteToHome,
        (VK_END, false) => Edit::End,
        (VK_END, true) => Edit::DeleteToEnd,
        (VK_DELETE, false) => Edit::Delete,
        (VK_ESCAPE, false) => Edit::Clear,
        (VK_UP, false) => Edit::Older,
        (VK_DOWN, false) => Edit::Newer,
        _ => return None,
    })
}

impl Key {
    pub(super) const RETURN: Self = Self::End(Ending::Return);

    pub(super) fn typing(text: &str) -> impl Iterator<Item = Self> {
        text.chars().map(|character| Self::Edit(Edit::Insert(character)))
    }

    fn of_text(character: char, event: &KEY_EVENT_RECORD) -> Self {
        match character {
            '\r' if event.wVirtualScanCode == NEWLINE_MARK => Self::End(Ending::Newline),
            '\r' => Self::RETURN,
            '\n' => Self::End(Ending::LineFeed),
            CTRL_D | CTRL_Z => Self::End(Ending::EndOfInput),
            // In virtual-terminal mode a plain Backspace types this too, but has no key code.
            '\x7f' if event.wVirtualKeyCode == VK_BACK => Self::Edit(Edit::DeleteWordLeft),
            '\x08' | '\x7f' => Self::Edit(Edit::Backspace),
            _ => Self::Edit(Edit::Insert(character)),
        }
    }

    /// The keys of one record. Half of a surrogate pair counts as a character.
    fn all_of(record: &INPUT_RECORD) -> Vec<Self> {
        let mut decoder = Decoder::new();
        let mut keys: Vec<Self> = decoder.keys(std::slice::from_ref(record));
        if decoder.high_surrogate.is_some() {
            keys.push(Self::Edit(Edit::Insert(char::REPLACEMENT_CHARACTER)));
        }
        keys
    }
}

/// The records that make any reader of lines see these keys. Text and endings go back, and of the
/// other edits only Left.
pub(super) fn records_of(keys: impl IntoIterator<Item = Key>) -> Vec<INPUT_RECORD> {
    let mut records: Vec<INPUT_RECORD> = Vec::new();
    for key in keys {
        match key {
            Key::Edit(Edit::Insert(character)) => {
                records.extend(character.encode_utf16(&mut [0; 2]).iter().map(|&unit| press(unit)));
            }
            Key::Edit(Edit::Left) => records.push(key_record(0, VK_LEFT, 0, 0)),
            Key::Edit(_) => {}
            Key::End(ending) => records.push(record_of_ending(ending)),
        }
    }
    records
}

/// Some readers drop a control character that has no key code. But an ESC must have none, or the
/// host would take it for the Esc key, and clear the line.
pub(super) fn press(unit: u16) -> INPUT_RECORD {
    match unit {
        0 => key_record(0, NUL_KEYS[1], 0, LEFT_CTRL_PRESSED | SHIFT_PRESSED),
        VK_TAB => key_record(unit, VK_TAB, 0, 0),
        _ => key_record(unit, 0, 0, 0),
    }
}

fn record_of_ending(ending: Ending) -> INPUT_RECORD {
    match ending {
        Ending::Return => key_record(b'\r'.into(), VK_RETURN, 0, 0),
        Ending::LineFeed => press(b'\n'.into()),
        Ending::Newline => key_record(b'\r'.into(), VK_RETURN, NEWLINE_MARK, 0),
        // std does not know Ctrl-D.
        Ending::EndOfInput => press(CTRL_Z as u16),
    }
}

/// How many records the first line has. `None` if it is unfinished.
pub(super) fn length_of_line(records: &[INPUT_RECORD], mut follows_return: bool) -> Option<usize> {
    for (index, record) in records.iter().enumerate() {
        for key in Key::all_of(record) {
            let is_skipped: bool = follows_return && key == Key::End(Ending::LineFeed);
            if matches!(key, Key::End(_)) && !is_skipped {
                return Some(index + 1);
            }
            follows_return = false;
        }
    }
    None
}

/// Whether it needs no editor, so that every reader makes the same of it as we do.
pub(super) fn is_plain(record: &INPUT_RECORD) -> bool {
    let Some((event, unit)) = key_of(record) else { return true };
    match Key::all_of(record).first() {
        None => !is_command(&event),
        Some(Key::Edit(edit)) => matches!(edit, Edit::Insert(_)),
        Some(Key::End(Ending::Return | Ending::Newline)) => event.wVirtualKeyCode == VK_RETURN,
        Some(Key::End(Ending::LineFeed)) => false,
        Some(Key::End(Ending::EndOfInput)) => unit == CTRL_Z as u16,
    }
}

/// Turns every line's ending into Enter, since the host's line read skips a line feed. One pass
/// does all of them, or a long paste would be written again for each of its lines.
pub(super) fn with_plain_endings(records: Vec<INPUT_RECORD>) -> Vec<INPUT_RECORD> {
    let mut plain: Vec<INPUT_RECORD> = Vec::with_capacity(records.len());
    // The index in `plain` of a carriage return that no key has followed yet.
    let mut last_return: Option<usize> = None;
    for record in records {
        let keys: Vec<Key> = Key::all_of(&record);
        if !matches!(keys.first(), Some(Key::End(Ending::Return | Ending::LineFeed))) {
            last_return = last_return.filter(|_| keys.is_empty());
            plain.push(record);
            continue;
        }
        for key in keys {
            if key == Key::RETURN {
                last_return = Some(plain.len());
                plain.push(record_of_ending(Ending::Return));
            } else if let Some(index) = last_return.take() {
                plain[index] = record_of_ending(Ending::Newline);
            } else {
                plain.push(record_of_ending(Ending::Newline));
            }
        }
    }
    plain
}
