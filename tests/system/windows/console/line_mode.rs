//! Reading and waiting for lines, in the console's default mode.

use std::io::{BufRead, BufReader, Write};
use std::os::windows::io::AsRawHandle;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use waitany::*;
use windows_sys::Win32::System::Console::*;

use super::{open, reads, screen, shown, toggle};
use crate::support::os::press;
use crate::support::*;
use crate::windows::imports::intercept;
use crate::windows::signals::{ENTERED, deliver, install, wait_for_main};

#[test]
fn every_way_of_waiting_echoes_and_ends_only_at_a_finished_line() {
    alone_with(os::private_console, || {
        let input = open()?;
        assert_eq!(input.kind(), InputKind::Terminal);
        for wait in EVERY_WAY {
            press("ab");
            assert!(!wait(input.handle(), ZERO)? && !wait(input.handle(), ms(20).into())?);
            let finish = || {
                press("c");
                eventually("it is echoed", || shown().0.last().unwrap() == "abc");
                press("\r");
                Ok(())
            };
            assert!(during(finish, || wait(input.handle(), Timeout::INFINITE))?);
            assert_signaled(input.handle());
            assert_eq!(reads(&input, 99), ["abc\n"]);
        }
        assert_eq!(shown().0, ["abc", "abc", "abc", "abc", ""]);
        Ok(())
    });
}

#[test]
fn a_read_gives_at_most_one_line_and_an_end_comes_once() {
    alone_with(os::private_console, || {
        let input = open()?;
        press("one\rtwo\n\r\n");
        os::write_records(&[os::key(13, true, 2)]);
        assert_eq!(reads(&input, 99), ["one\n", "two\n", "\n", "\n", "\n"]);
        press("abc\rd\r");
        assert_eq!(reads(&input, 3), ["abc", "\n", "d\n"]);
        press("\x1aab\x1a\x04cd\x04é😀\r");
        assert_eq!(reads(&input, 99), ["", "ab", "", "cd", "é😀\n"]);
        Ok(())
    });
}

#[test]
fn backspace_erases_a_whole_character_and_its_echo() {
    alone_with(os::private_console, || {
        let input = open()?;
        screen().write_all(b"> ")?;
        press("\x08a\x01😀é\x08\x7f");
        assert_eq!((reads(&input, 99).len(), shown().0), (0, vec!["> a^A".into()]));
        press("\x08\x08\x08\x08b\r");
        assert_eq!(
            (reads(&input, 99), shown().0),
            (vec!["b\n".into()], vec!["> b".into(), "".into()])
        );

        // Back across the end of a row.
        let width = shown().1;
        press(&("x".repeat(width + 3) + &"\x08".repeat(6) + "\r"));
        let kept = "x".repeat(width - 3);
        assert_eq!((reads(&input, 999), &shown().0[1]), (vec![format!("{kept}\n")], &kept));

        // Echo that other output follows cannot be erased. The read shows the whole line.
        press("ab");
        assert!(!input.wait(ZERO)?);
        screen().write_all(b" news")?;
        press("\x08c\r");
        assert_eq!((reads(&input, 99), &*shown().0[2]), (vec!["ac\n".into()], "ab newsac"));
        Ok(())
    });
}

#[test]
fn it_follows_the_consoles_mode() {
    alone_with(os::private_console, || {
        let input = open()?;
        toggle(ENABLE_ECHO_INPUT);
        press("secrex\x08t\rhalf");
        assert_eq!((reads(&input, 99), shown().0), (vec!["secret\n".into()], vec!["".into()]));
        toggle(ENABLE_ECHO_INPUT);
        press("seen");
        assert!(!input.wait(ZERO)?);
        toggle(ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT);
        assert_eq!(reads(&input, 99), ["seen"]);
        press("k\x08\r\x1a");
        assert_eq!(reads(&input, 99), ["k\x08\r\x1a"]);
        Ok(())
    });
}

#[test]
fn the_unfinished_line_belongs_to_the_process_until_ctrl_c() {
    alone_with(os::private_console, || {
        let first = open()?;
        let input = Input::new(os::console())?;
        press("ab");
        drop(Task::new().start(first.wait_async(None)));
        drop(first);
        assert!(!input.wait(ms(20))?);
        press("c\rd\r");
        assert_eq!(reads(&input, 99), ["abc\n", "d\n"]);

        let ctrl_c = Signals::new(&[Signal::Interrupt])?;
        press("dropped");
        assert!(!input.wait(ZERO)?);
        os::interrupt_self();
        assert!(ctrl_c.wait(None)?);
        press("kept\r");
        assert_eq!(reads(&input, 99), ["kept\n"]);
        Ok(())
    });
}

#[test]
fn one_ctrl_c_discards_one_line() {
    static MAY_RETURN: std::sync::LazyLock<Event> =
        std::sync::LazyLock::new(|| Event::new().unwrap());
    extern "system" fn pass_on_slowly(_: u32) -> i32 {
        ENTERED.set().and_then(|()| MAY_RETURN.wait(None)).unwrap();
        0
    }
    alone_with(os::private_console, || {
        let input = open()?;
        let ctrl_c = Signals::new(&[Signal::Interrupt])?;
        install(pass_on_slowly);
        press("dropped");
        assert!(!input.wait(ZERO)?);
        os::interrupt_self();
        assert!(ENTERED.wait(None)?);
        press("do not ");
        assert!(!input.wait(ZERO)?);
        MAY_RETURN.set()?;
        assert!(ctrl_c.wait(None)?);
        press("delete\r");
        assert_eq!(reads(&input, 99), ["do not delete\n"]);
        Ok(())
    });
}

#[test]
fn a_line_starts_at_most_one_thread() {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    alone_with(os::private_console, || {
        let input = open()?;
        intercept!(CreateThread(a: usize, b: usize, c: usize, d: usize, e: u32, f: usize) -> usize, |real| {
            THREADS.fetch_add(1, SeqCst);
            real(a, b, c, d, e, f)
        });
        for key in ["a", "\x08", "b", "c", "d"] {
            press(key);
            assert!(!input.wait(ZERO)?);
        }
        assert!(THREADS.load(SeqCst) <= 1, "{THREADS:?} threads");
        Ok(())
    });
}

#[test]
fn ctrl_c_discards_the_line_whoever_catches_it_and_still_reaches_them() {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "system" fn catch(_: u32) -> i32 {
        CAUGHT.fetch_add(1, SeqCst);
        1
    }
    alone_with(os::private_console, || {
        os::heed_ctrl_c();
        // Theirs comes before our input, and between two lines.
        install(catch);
        let input = open()?;
        for round in 0..3 {
            if round > 0 {
                install(catch);
            }
            press("all ");
            assert!(!input.wait(ZERO)?);
            deliver(CTRL_C_EVENT);
            press("list\r");
            assert_eq!(reads(&input, 99), ["list\n"]);
            assert_eq!(CAUGHT.load(SeqCst), round + 1);
        }
        Ok(())
    });
}

#[test]
fn keys_are_read_while_another_librarys_handler_waits_for_main() {
    alone_with(os::private_console, || {
        let input = open()?;
        install(wait_for_main);
        os::send_to_self(Signal::Quit);
        assert!(ENTERED.wait(None)?);
        for key in ["y", "e", "s"] {
            press(key);
            assert!(!input.wait(ZERO)?);
        }
        press("\r");
        assert_eq!(reads(&input, 99), ["yes\n"]);
        assert!(os::thread_count() <= 1);
        Ok(())
    });
}

#[test]
fn the_screen_matches_the_line_at_every_column_in_both_output_modes() {
    alone_with(os::private_console, || {
        let input = open()?;
        let width = shown().1;
        let edits = [
            ("JK\x08X", "JX"),
            ("J\x08X", "X"),
            ("éK\x08X", "éX"),
            ("Jé\x08\x08X", "X"),
            ("\x01\x01\x08X", "^AX"),
        ];
        for extra in [0, ENABLE_VIRTUAL_TERMINAL_PROCESSING] {
            let mode = ENABLE_PROCESSED_OUTPUT | ENABLE_WRAP_AT_EOL_OUTPUT | extra;
            assert_ne!(unsafe { SetConsoleMode(screen().as_raw_handle(), mode) }, 0);
            // There are more lines than rows, so the later ones scroll the screen.
            for prompt in (width - 4..=width + 1).map(|length| ">".repeat(length)) {
                for ((keys, echo), at_once) in edits.into_iter().flat_map(|it| [(it, 1), (it, 9)]) {
                    screen().write_all(format!("#\r\n{prompt}").as_bytes())?;
                    for keys in keys.chars().collect::<Vec<_>>().chunks(at_once) {
                        press(&keys.iter().collect::<String>());
                        assert!(!input.wait(ZERO)?);
                    }
                    let all = shown().0.concat();
                    assert_eq!(all.rsplit_once('#').unwrap().1, format!("{prompt}{echo}"));
                    press("\r");
                    assert_eq!(reads(&input, 99), [echo.replace("^A", "\x01") + "\n"]);
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_pasted_line_is_echoed_in_a_few_calls() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    fn counted<T>(result: T) -> T {
        CALLS.fetch_add(1, SeqCst);
        result
    }
    alone_with(os::private_console, || {
        let input = open()?;
        let line = "0123456789".repeat(400);
        press(&line);
        intercept!(WriteConsoleW(a: usize, b: usize, c: u32, d: usize, e: usize) -> i32, |real| {
            counted(real(a, b, c, d, e))
        });
        intercept!(GetConsoleScreenBufferInfo(a: usize, b: usize) -> i32, |real| {
            counted(real(a, b))
        });
        assert!(!input.wait(ZERO)?);
        assert!(CALLS.load(SeqCst) <= 3, "{CALLS:?} calls");
        press(&"\x08".repeat(205));
        assert!(!input.wait(ZERO)?);
        assert!(shown().0.concat().ends_with("678901234"));
        press("\r");
        assert_eq!(reads(&input, 9999), [format!("{}\n", &line[..3795])]);
        Ok(())
    });
}

#[test]
fn what_can_be_read_stays_signaled_when_the_consoles_queue_is_flushed() {
    alone_with(os::private_console, || {
        let input = &open()?;
        for (is_raw, typed, rest) in [(false, "ab\r", "b\n"), (true, "é", "\u{FFFD}")] {
            if is_raw {
                os::make_raw(&os::console());
            }
            let mut set = set_of(&[input]);
            press(typed);
            assert_eq!(set.wait(None)?, Some(0));
            assert_eq!(input.try_read(&mut [0])?, 1);
            let flush =
                || assert_ne!(unsafe { FlushConsoleInputBuffer(os::console().as_raw_handle()) }, 0);
            flush();
            assert_eq!(set.wait(GENEROUS)?, Some(0));
            flush();
            assert_eq!(block_on(set.wait_async(None))?, Some(0));
            for wait in EVERY_WAY {
                flush();
                assert!(wait(input.handle(), Timeout::INFINITE)?);
            }
            assert_eq!(reads(input, 99), [rest]);
        }
        Ok(())
    });
}

#[test]
#[cfg(feature = "tokio")]
fn tokios_lines_can_be_cancelled_and_end_at_ctrl_z() {
    use tokio::io::AsyncBufReadExt;
    alone_with(os::private_console, || {
        let mut lines = tokio::io::BufReader::new(open()?).lines();
        let task = Task::new();
        press("hel");
        drop(task.start(Box::pin(lines.next_line())));
        let next = task.start(Box::pin(lines.next_line()));
        press("lo\r\x1a");
        assert_eq!(task.finish(next)?.as_deref(), Some("hello"));
        assert_eq!(block_on(lines.next_line())?, None);
        Ok(())
    });
}

#[test]
fn the_server_example_takes_an_edited_command() {
    alone_with(os::private_console, || {
        let mut server = example("server").stdin(os::console()).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().starts_with("listening"));
        press("quix\x08t\r");
        assert_eq!(lines.last().unwrap(), "closing 0 clients");
        assert!(server.wait()?.success());
        Ok(())
    });
}
