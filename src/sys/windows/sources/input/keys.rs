//! The text of a console's key records.

use std::collections::VecDeque;

use windows_sys::Win32::System::Console::{
    INPUT_RECORD, LEFT_ALT_PRESSED, LEFT_CTRL_PRESSED, RIGHT_ALT_PRESSED, RIGHT_CTRL_PRESSED,
};

use crate::sys::windows::kernel::console::key_of;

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
    high_surrogate: Option<u16>,
    /// UTF-8 that is not handed out yet.
    pub(super) text: VecDeque<u8>,
    /// The next read is to give 0.
    pub(super) is_at_end: bool,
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
        Self { high_surrogate: None, text: VecDeque::new(), is_at_end: false }
    }

    pub(super) fn has_answer(&self) -> bool {
        !self.text.is_empty() || self.is_at_end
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
