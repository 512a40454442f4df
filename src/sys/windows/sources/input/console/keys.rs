//! The text of a console's key records, and the records for a text.

use std::collections::VecDeque;

use windows_sys::Win32::System::Console::{
    INPUT_RECORD, LEFT_ALT_PRESSED, LEFT_CTRL_PRESSED, RIGHT_ALT_PRESSED, RIGHT_CTRL_PRESSED,
    SHIFT_PRESSED,
};

use crate::sys::windows::kernel::console::{key_of, key_record};

const VK_MENU: u16 = 0x12;

/// The keys that type a NUL with Ctrl: the space bar, and 2, which is also `@`.
const NUL_KEYS: [u16; 2] = [0x20, 0x32];

/// A UTF-16 unit, typed some number of times.
#[derive(Clone, Copy)]
pub(super) struct Key {
    unit: u16,
    repeats: u16,
}

pub(super) struct Decoder {
    pub(super) high_surrogate: Option<u16>,
    /// UTF-8 that is not handed out yet.
    pub(super) text: VecDeque<u8>,
}

impl Key {
    /// `None` for a record that types nothing.
    pub(super) fn of(record: &INPUT_RECORD) -> Option<Self> {
        let (key, unit) = key_of(record)?;
        // A character entered as Alt and digits comes with the release of Alt.
        let types = key.bKeyDown != 0 || key.wVirtualKeyCode == VK_MENU;
        // Keys without text have the unit 0 too. With Alt as well, it is AltGr and a dead key.
        let is_nul = NUL_KEYS.contains(&key.wVirtualKeyCode)
            && key.dwControlKeyState & (LEFT_CTRL_PRESSED | RIGHT_CTRL_PRESSED) != 0
            && key.dwControlKeyState & (LEFT_ALT_PRESSED | RIGHT_ALT_PRESSED) == 0;
        (types && (unit != 0 || is_nul)).then_some(Self { unit, repeats: key.wRepeatCount.max(1) })
    }

    /// Whether it is the first half of a surrogate pair, and so no text yet.
    pub(super) fn is_half(self) -> bool {
        (0xD800..0xDC00).contains(&self.unit)
    }

    pub(super) fn is_one_of(self, characters: &[char]) -> bool {
        char::from_u32(self.unit.into()).is_some_and(|typed| characters.contains(&typed))
    }

    /// How much UTF-8 it adds. A pair's four bytes come with its second half.
    pub(super) fn length(self) -> usize {
        let each = char::from_u32(self.unit.into()).map_or(4, char::len_utf8);
        if self.is_half() { 0 } else { each * usize::from(self.repeats) }
    }
}

impl Decoder {
    pub(super) const fn new() -> Self {
        Self { high_surrogate: None, text: VecDeque::new() }
    }

    pub(super) fn take_text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.text.make_contiguous()).into_owned();
        self.text.clear();
        text
    }

    pub(super) fn add(&mut self, key: Key) {
        let completes = (!key.is_half()).then_some(key.unit);
        let units = self.high_surrogate.take().into_iter().chain(completes);
        let mut characters =
            char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).peekable();
        while let Some(character) = characters.next() {
            let is_this_key = completes.is_some() && characters.peek().is_none();
            for _ in 0..if is_this_key { key.repeats } else { 1 } {
                self.text.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        self.high_surrogate = key.is_half().then_some(key.unit);
    }
}

/// The key that types `unit` into a line. Readers go by the key code of a control character, and a
/// line read passes over a line feed.
pub(super) fn press(unit: u16) -> INPUT_RECORD {
    match u8::try_from(unit) {
        // These four keys have their character as their code.
        Ok(b'\r' | b'\n') => key_record(0x0D, 0x0D, 0),
        Ok(0x08 | 0x7F) => key_record(0x08, 0x08, 0),
        Ok(b'\t' | 0x1B) => key_record(unit, unit, 0),
        Ok(0) => key_record(0, NUL_KEYS[1], LEFT_CTRL_PRESSED | SHIFT_PRESSED),
        _ => key_record(unit, 0, 0),
    }
}

/// Whether every reader would make the same of this record as we do.
pub(super) fn is_plain(record: &INPUT_RECORD) -> bool {
    let Some((key, unit)) = key_of(record).filter(|_| Key::of(record).is_some()) else {
        return true;
    };
    key_of(&press(unit)).is_some_and(|(ours, our_unit)| {
        our_unit == unit && [0, key.wVirtualKeyCode].contains(&ours.wVirtualKeyCode)
    })
}
