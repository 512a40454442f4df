//! A wait in line mode leaves the typed text to the console's other readers.

use std::cell::Cell;
use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use waitany::*;
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, SetLastError};
use windows_sys::Win32::System::Console::*;

use super::{open, queued_keys, queued_text, reads, screen, shown, stds_line, toggle};
use crate::support::os::{press, type_keys};
use crate::support::*;
use crate::windows::imports::intercept;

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
        type_keys("<enter>");
        assert_eq!((stds_line(), shown().0), ("hello".into(), vec!["hello".into(), "".into()]));

        press("to a ");
        assert_eq!(Input::stdin()?.read_line(ms(5))?, Line::TimedOut);
        press("child");
        type_keys("<enter>");
        let child = child(&["echo=10"]).stdin(os::console()).stdout(Stdio::piped()).spawn()?;
        assert_eq!(child.wait_with_output()?.stdout, b"to a child");
        Ok(())
    });
}

#[test]
fn a_line_that_ctrl_c_has_cancelled_does_not_go_back() {
    alone_with(os::private_console, || {
        let input = open()?;
        let ctrl_c = Signals::new(&[Signal::Interrupt])?;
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
        let keys = [('a', 0), ('\t', 9), ('\x1b', 0), ('\r', 13)];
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

#[test]
fn the_caret_goes_back_with_half_a_line() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_keys("qut<left>");
        assert!(!input.wait(ZERO)?);
        drop(input);
        type_keys("i<enter>");
        assert_eq!(stds_line(), "quit");
        Ok(())
    });
}

#[test]
fn after_a_wait_std_sees_the_end_at_ctrl_d() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_keys("\x04");
        assert!(input.wait(None)?);
        assert_eq!(queued_text(), "\x1a");
        assert_eq!(io::stdin().read_line(&mut String::new())?, 0);
        Ok(())
    });
}

#[test]
fn std_gets_one_line_for_each_ending_however_the_keys_are_cut() {
    alone_with(os::private_console, || {
        let input = open()?;
        let pieces = ["a", "<enter>", "<enter>", "\n", "\n"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let mut keys: Vec<&str> = (0..12).map(|_| random.choice(pieces).unwrap()).collect();
            keys.insert(0, "a");
            keys.push("z\n");
            let text = keys.concat().replace("<enter>\n", "\n").replace("<enter>", "\n");
            let mut lines = Vec::new();
            for part in keys.chunks(random.usize(1..6)) {
                type_keys(&part.concat());
                while input.wait(ZERO)? {
                    lines.push(stds_line());
                }
            }
            assert_eq!(lines, text.lines().collect::<Vec<_>>(), "{keys:?}");
        }
        Ok(())
    });
}

#[test]
fn a_paste_of_many_lines_is_written_back_once() {
    static RECORDS: AtomicUsize = AtomicUsize::new(0);
    alone_with(os::private_console, || {
        let input = open()?;
        intercept!(WriteConsoleInputW(a: usize, b: usize, count: u32, d: usize) -> i32, |real| {
            RECORDS.fetch_add(count as usize, SeqCst);
            real(a, b, count, d)
        });
        for ending in ["\n", "\r\n"] {
            press(&(0..100).map(|number| format!("{number}{ending}")).collect::<String>());
            let pasted = RECORDS.swap(0, SeqCst);
            for number in 0..100 {
                assert!(input.wait(None)?);
                assert_eq!(input.read_line(ZERO)?, Line::Text(number.to_string()));
            }
            assert!(!input.wait(ZERO)?);
            assert!(RECORDS.swap(0, SeqCst) <= 2 * pasted);
        }
        Ok(())
    });
}

#[test]
fn our_own_reads_get_every_line_where_writing_to_the_queue_is_denied() {
    thread_local!(static IS_THE_USER: Cell<bool> = const { Cell::new(false) });
    fn user_types(keys: &str) {
        IS_THE_USER.set(true);
        type_keys(keys);
        IS_THE_USER.set(false);
    }
    alone_with(os::private_console, || {
        let input = open()?;
        intercept!(WriteConsoleInputW(a: usize, b: usize, c: u32, d: usize) -> i32, |real| {
            if IS_THE_USER.get() {
                return real(a, b, c, d);
            }
            unsafe { SetLastError(ERROR_ACCESS_DENIED) };
            0
        });
        for wait in EVERY_WAY {
            user_types("onx");
            assert!(!wait(input.handle(), ms(5).into())?);
            user_types("<bs>e<enter>two\n");
            assert!(wait(input.handle(), Timeout::INFINITE)?);
            assert_eq!(queued_text(), "two\n", "the later keys stay for any reader");
            for line in ["one", "two"] {
                assert_signaled(input.handle());
                assert_eq!(input.read_line(ZERO)?, Line::Text(line.into()));
            }
            assert_not_signaled(input.handle());
        }
        assert_eq!(shown().0.concat(), "onetwo".repeat(4));

        // Half a line outlasts the last `Input`, and then a change to raw mode.
        user_types("ab");
        assert!(!input.wait(ZERO)?);
        drop(input);
        let input = Input::stdin()?;
        assert!(!input.wait(ZERO)?);
        os::make_raw(&os::console());
        assert_eq!(reads(&input, 1), ["a", "b"]);
        Ok(())
    });
}
