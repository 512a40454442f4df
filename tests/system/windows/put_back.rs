//! A wait in line mode leaves the typed text to the console's other readers.

use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::thread;

use waitany::*;
use windows_sys::Win32::System::Console::*;

use super::cooked::{open, screen, shown, toggle};
use super::imports::intercept;
use crate::support::os::press;
use crate::support::*;

fn stds_line() -> String {
    io::stdin().lines().next().unwrap().unwrap().trim_end().into()
}

/// Unlike `press`, with the key code that Wine's own line read needs.
fn press_enter() {
    let mut enter = os::key(13, true, 1);
    enter.Event.KeyEvent.wVirtualKeyCode = 13;
    os::write_records(&[enter]);
}

/// The text and the key code of each record in the queue that is a key with text.
fn queued_keys() -> Vec<(char, u16)> {
    let (console, mut records, mut count) =
        (os::console(), vec![INPUT_RECORD::default(); 1 << 15], 0);
    let (address, room) = (records.as_mut_ptr(), records.len() as u32);
    assert_ne!(unsafe { PeekConsoleInputW(console.as_raw_handle(), address, room, &mut count) }, 0);
    let keys = records[..count as usize].iter().filter(|it| u32::from(it.EventType) == KEY_EVENT);
    keys.map(|it| unsafe { (it.Event.KeyEvent, it.Event.KeyEvent.uChar.UnicodeChar) })
        .filter(|(key, unit)| key.bKeyDown != 0 && *unit != 0)
        .map(|(key, unit)| (char::from_u32(unit.into()).unwrap(), key.wVirtualKeyCode))
        .collect()
}

fn queued_text() -> String {
    queued_keys().into_iter().map(|(character, _)| character).collect()
}

#[test]
fn after_every_way_of_waiting_std_gets_the_line_and_it_shows_once() {
    alone_with(os::private_console, || {
        let input = open()?;
        for wait in EVERY_WAY {
            io::Write::write_all(&mut screen(), b"> ")?;
            press("héx");
            assert!(!wait(input.handle(), ms(20).into())?);
            press("\x08llo\n");
            assert!(wait(input.handle(), Timeout::INFINITE)? && wait(input.handle(), ZERO)?);
            assert_eq!(shown().0.last().unwrap(), ">");
            assert_eq!(stds_line(), "héllo");
            assert!(!wait(input.handle(), ZERO)?);
        }
        assert_eq!(shown().0, ["> héllo", "> héllo", "> héllo", "> héllo", ""]);
        Ok(())
    });
}

#[test]
fn half_a_line_reaches_std_or_a_child_after_the_last_drop() {
    alone_with(os::private_console, || {
        let input = open()?;
        let set = set_of(&[&input]);
        press("he");
        assert!(!input.wait(ms(5))?);
        drop(input);
        assert_eq!((queued_text(), shown().0), ("".into(), vec!["he".into()]));
        drop(set);
        press("llo");
        press_enter();
        assert_eq!((stds_line(), shown().0), ("hello".into(), vec!["hello".into(), "".into()]));

        press("to a ");
        assert_eq!(Input::stdin()?.read_line(ms(5))?, Line::TimedOut);
        press("child");
        press_enter();
        let child = child(&["echo=10"]).stdin(os::console()).stdout(Stdio::piped()).spawn()?;
        assert_eq!(child.wait_with_output()?.stdout, b"to a child");
        Ok(())
    });
}

#[test]
fn a_line_that_ctrl_c_has_cancelled_does_not_go_back() {
    alone_with(os::private_console, || {
        let (input, ctrl_c) = (open()?, Signals::new(&[Signal::Interrupt])?);
        press("rm -r");
        assert!(!input.wait(ZERO)?);
        os::interrupt_self();
        assert!(ctrl_c.wait(None)?);
        drop(input);
        assert_eq!(queued_text(), "");
        Ok(())
    });
}

#[test]
fn a_paste_stays_in_order_while_inputs_come_and_go() {
    alone_with(os::private_console, || {
        drop(open()?);
        let text: String = (0..400).map(|number| format!("{number} ")).collect();
        thread::scope(|scope| {
            let paste = scope.spawn(|| {
                for (number, keys) in text.as_bytes().chunks(2).enumerate() {
                    press(std::str::from_utf8(keys).unwrap());
                    thread::sleep(ms(if number % 20 == 0 { 10 } else { 0 }));
                }
            });
            while !paste.is_finished() {
                assert!(!Input::stdin().unwrap().wait(ZERO).unwrap());
            }
        });
        assert_eq!(queued_text(), text);
        Ok(())
    });
}

#[test]
fn a_key_that_comes_between_emptying_and_writing_stays_behind_ours() {
    static IS_TYPED: AtomicBool = AtomicBool::new(false);
    alone_with(os::private_console, || {
        let input = open()?;
        press("ab");
        assert!(!input.wait(ZERO)?);
        press("c");
        intercept!(WriteConsoleInputW(a: usize, b: usize, c: u32, d: usize) -> i32, |real| {
            let is_first = !IS_TYPED.swap(true, SeqCst);
            let around = |text| is_first.then(|| press(text));
            (around("d"), real(a, b, c, d), around("e")).1
        });
        drop(input);
        assert_eq!(queued_text(), "abcde");
        Ok(())
    });
}

/// What the real console host does, and Wine does not.
#[test]
fn keys_go_back_untranslated_with_their_codes_and_after_a_key_that_may_be_swallowed() {
    alone_with(os::private_console, || {
        let input = open()?;
        toggle(ENABLE_VIRTUAL_TERMINAL_INPUT);
        press("a\t\x1b");
        assert!(!input.wait(ZERO)?);
        press("b\x7f\n");
        intercept!(WriteConsoleInputW(console: usize, first: *const INPUT_RECORD, count: u32, d: usize) -> i32, |real| {
            let mut mode = 0;
            assert_ne!(unsafe { GetConsoleMode(console as _, &mut mode) }, 0);
            let mut records = unsafe { std::slice::from_raw_parts(first, count as usize) }.to_vec();
            // Output is paused.
            if let Some(key) = records.iter().position(|it| u32::from(it.EventType) == KEY_EVENT) {
                assert_eq!(mode & ENABLE_VIRTUAL_TERMINAL_INPUT, 0);
                records.remove(key);
            }
            real(console, records.as_ptr(), records.len() as u32, d)
        });
        assert!(input.wait(ZERO)?);
        let keys = [('a', 0), ('\t', 9), ('\x1b', 0x1B), ('b', 0), ('\x08', 8), ('\r', 13)];
        assert_eq!(queued_keys(), keys);
        let mut mode = 0;
        assert_ne!(unsafe { GetConsoleMode(os::console().as_raw_handle(), &mut mode) }, 0);
        assert_ne!(mode & ENABLE_VIRTUAL_TERMINAL_INPUT, 0);
        Ok(())
    });
}

#[test]
fn turning_line_input_off_leaves_the_unfinished_line_to_any_reader() {
    alone_with(os::private_console, || {
        let input = open()?;
        press("ab");
        assert!(!input.wait(ZERO)?);
        assert_ne!(unsafe { SetConsoleMode(os::console().as_raw_handle(), 0) }, 0);
        assert!(input.wait(ZERO)?);
        let mut bytes = [0; 2];
        os::console().read_exact(&mut bytes)?;
        assert_eq!(&bytes, b"ab");
        Ok(())
    });
}
