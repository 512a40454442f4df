//! The editing keys, the history and the echo.

use std::io::Write;
use std::os::windows::io::AsRawHandle;

use waitany::*;
use windows_sys::Win32::System::Console::*;

use super::{cursor, open, reads, screen, shown, toggle};
use super::{queued_text, stds_line};
use crate::support::os::type_keys;
use crate::support::*;
use crate::windows::imports::intercept;
use crate::windows::signals::deliver;

/// The keys before Enter, and the line. Each case finds the earlier ones in the history.
type Case = (&'static str, &'static str);

/// Wine's own line read agrees with Windows' on these.
const COMMON_CASES: [Case; 12] = [
    ("qut<left>i", "quit"),
    ("<up>!", "quit!"),
    ("<bs>hex<bs>llo", "hello"),
    ("ac<left>b<home>_<end>!", "_abc!"),
    ("ab<left><left><left>1<right>2", "1a2b"),
    ("abcd<home><delete><right><delete><end><delete>", "bd"),
    ("one two<ctrl-left>X<home><ctrl-right>Y", "one YXtwo"),
    ("<up><up>", "bd"),
    ("héllo<left><left><left><bs>ö", "höllo"),
    ("a日本<left><bs>", "a本"),
    ("abcd<left><left><ctrl-home>", "cd"),
    ("abcd<left><left><ctrl-end>", "ab"),
];

/// The lines that Microsoft's console host returns. Wine's own line read is no guide to these.
const WINDOWS_CASES: [Case; 9] = [
    ("wrong<left><esc>right", "right"),
    ("one two  <ctrl-bs>x", "one x"),
    ("a.b c/d<ctrl-left><ctrl-left>X", "Xa.b c/d"),
    ("y<right><right>", "ya."),
    ("<up><up><up>", "one x"),
    ("<down>", "Xa.b c/d"),
    ("a😀b<left><bs>", "ab"),
    ("a<tab>b<left>c", "a\tcb"),
    ("a\x1bb<home>c", "ca\x1bb"),
];

fn our_line(input: &Input) -> String {
    match input.read_line(None).unwrap() {
        Line::Text(text) => text,
        other => panic!("{other:?}"),
    }
}

/// Types the keys, and has them echoed.
fn type_unfinished(input: &Input, keys: &str) {
    type_keys(keys);
    assert!(!input.wait(ZERO).unwrap());
}

fn last_row() -> String {
    shown().0.pop().unwrap()
}

#[test]
fn the_same_keys_give_std_and_us_the_same_line() {
    alone_with(os::private_console, || {
        let input = open()?;
        for (keys, line) in COMMON_CASES {
            type_keys(&format!("{keys}<enter>").repeat(2));
            assert_eq!([stds_line(), our_line(&input)], [line, line], "{keys}");
        }
        Ok(())
    });
}

fn assert_every_case(read: impl Fn(&Input, &str) -> String) -> Result {
    let input = open()?;
    for (keys, line) in COMMON_CASES.into_iter().chain(WINDOWS_CASES) {
        assert_eq!(read(&input, keys), line, "{keys}");
    }
    Ok(())
}

#[test]
fn a_read_edits_a_burst_of_keys() {
    alone_with(os::private_console, || {
        assert_every_case(|input, keys| {
            type_keys(&format!("{keys}<enter>"));
            our_line(input)
        })
    });
}

#[test]
fn after_a_wait_std_gets_the_edited_line() {
    alone_with(os::private_console, || {
        assert_every_case(|input, keys| {
            for part in keys.split_inclusive('>') {
                type_unfinished(input, part);
            }
            // std's read would show a popup for F7.
            type_keys("<f7><enter>");
            assert!(input.wait(None).unwrap());
            stds_line()
        })
    });
}

#[test]
fn the_history_has_the_last_50_lines_whoever_read_them() {
    alone_with(os::private_console, || {
        let input = open()?;
        for number in 0..53 {
            type_keys(&format!("{number}<enter>"));
            assert!(input.wait(None)?);
            let line = if number % 2 == 0 { stds_line() } else { our_line(&input) };
            assert_eq!(line, number.to_string());
        }
        type_keys(&("<up>".repeat(60) + "<down><enter>"));
        assert_eq!(our_line(&input), "4");
        Ok(())
    });
}

#[test]
fn the_screen_and_the_cursor_follow_the_edits() {
    alone_with(os::private_console, || {
        let input = open()?;
        let width = shown().1;
        screen().write_all(b"> ")?;
        for (keys, row, column) in [
            ("hello world", "> hello world", 13),
            ("<ctrl-left><bs>", "> helloworld", 7),
            ("<tab>", "> hello world", 8),
            ("<home><delete><delete>", "> llo   world", 2),
            ("<end><ctrl-bs>\x01", "> ^A", 4),
            ("<esc>", ">", 2),
        ] {
            type_unfinished(&input, keys);
            assert_eq!((last_row().as_str(), cursor()), (row, (column, 0)), "{keys}");
        }
        let filler = "x".repeat(width - 2);
        type_unfinished(&input, &format!("{filler}<home>"));
        type_unfinished(&input, "ab<end>");
        assert_eq!(shown().0, [format!("> ab{}", &filler[2..]), "xx".into()]);
        Ok(())
    });
}

#[test]
fn a_line_that_is_taller_than_the_screen_can_be_edited() {
    alone_with(os::private_console, || {
        let input = open()?;
        let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
        assert_ne!(unsafe { GetConsoleScreenBufferInfo(screen().as_raw_handle(), &mut info) }, 0);
        let window = info.srWindow;
        let size = COORD { X: info.dwSize.X, Y: window.Bottom - window.Top + 1 };
        assert_ne!(unsafe { SetConsoleScreenBufferSize(screen().as_raw_handle(), size) }, 0);
        let filler = "x".repeat(size.X as usize * (size.Y as usize + 2));
        type_unfinished(&input, &filler);
        type_unfinished(&input, "<home>a");
        type_unfinished(&input, "<right><ctrl-end>");
        assert_eq!(shown().0, ["ax"]);
        type_keys("<enter>");
        assert_eq!(our_line(&input), "ax");
        Ok(())
    });
}

/// Consoles differ in what they show as one character.
#[test]
fn after_a_backspace_over_a_cluster_the_line_is_what_the_screen_shows() {
    alone_with(os::private_console, || {
        let input = open()?;
        for cluster in ["❤\u{fe0f}", "🇩🇪", "e\u{301}", "कि", "👨\u{200d}👩\u{200d}👧"]
        {
            type_unfinished(&input, &format!("a{cluster}"));
            type_unfinished(&input, "<bs>z");
            let edited = (last_row(), cursor().0);
            type_keys("<enter>");
            let line = our_line(&input);
            write!(screen(), "\r\n")?;
            type_unfinished(&input, &line);
            assert_eq!((last_row(), cursor().0), edited, "{line:?}");
            type_unfinished(&input, "<esc>");
        }
        Ok(())
    });
}

#[test]
fn editing_goes_on_in_place_after_a_resize() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_unfinished(&input, "hello");
        let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
        assert_ne!(unsafe { GetConsoleScreenBufferInfo(screen().as_raw_handle(), &mut info) }, 0);
        let size = COORD { X: info.dwSize.X + 10, ..info.dwSize };
        assert_ne!(unsafe { SetConsoleScreenBufferSize(screen().as_raw_handle(), size) }, 0);
        type_unfinished(&input, "<bs><bs>p");
        assert_eq!(shown(), (vec!["help".into()], size.X as usize));
        Ok(())
    });
}

#[test]
fn after_other_output_the_next_key_shows_the_line_again() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_unfinished(&input, "half");
        // It leaves the cursor where it was.
        screen().write_all(b"\rnews")?;
        type_unfinished(&input, "<bs>t");
        assert_eq!(shown().0, ["newshalt"]);

        // A prompt that is printed again leaves the echo as it was.
        screen().write_all(b"\rNEWS")?;
        type_unfinished(&input, "<bs><bs>");
        assert_eq!((shown().0, cursor()), (vec!["NEWSha".into()], (6, 0)));
        Ok(())
    });
}

#[test]
fn editing_works_where_the_screen_cannot_be_read() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    static IS_DENIED: AtomicBool = AtomicBool::new(true);
    alone_with(os::private_console, || {
        let input = open()?;
        intercept!(ReadConsoleOutputCharacterW(a: usize, b: usize, c: u32, d: u32, e: usize) -> i32, |real| {
            if IS_DENIED.load(SeqCst) { 0 } else { real(a, b, c, d, e) }
        });
        type_unfinished(&input, "qét<left>");
        type_unfinished(&input, "<bs>ui");
        screen().write_all(b"\r\n")?;
        type_unfinished(&input, "<end>");
        IS_DENIED.store(false, SeqCst);
        assert_eq!(shown().0, ["quit", "quit"]);
        Ok(())
    });
}

#[test]
fn ctrl_break_discards_the_line() {
    alone_with(os::private_console, || {
        let input = open()?;
        // The second comes in front of the handler that only takes note.
        for catches_first in [true, false] {
            let _first = catches_first.then(Signals::shutdown).transpose()?;
            type_unfinished(&input, "rm -r");
            let _second = (!catches_first).then(Signals::shutdown).transpose()?;
            deliver(CTRL_BREAK_EVENT);
            type_keys("ls<enter>");
            assert_eq!(our_line(&input), "ls");
        }
        Ok(())
    });
}

#[test]
fn a_line_feed_after_a_carriage_return_ends_no_line() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_keys("one<enter>\ntwo<enter>\n\nthree<enter>");
        assert_eq!(reads(&input, 99), ["one\n", "two\n", "\n", "three\n"]);
        type_keys("\nfour<enter>\n\n");
        assert_eq!([(); 2].map(|()| our_line(&input)), ["four", ""]);
        assert!(!input.wait(ZERO)?);
        Ok(())
    });
}

#[test]
fn half_a_password_is_never_shown_or_passed_on() {
    alone_with(os::private_console, || {
        let time_out_on_half = || {
            let input = open()?;
            toggle(ENABLE_ECHO_INPUT);
            type_keys("secr");
            assert_eq!(input.read_line(ms(5))?, Line::TimedOut);
            toggle(ENABLE_ECHO_INPUT);
            Result::Ok(input)
        };
        let input = time_out_on_half()?;
        type_keys("<enter>");
        assert_eq!(our_line(&input), "");

        drop((input, time_out_on_half()?));
        assert_eq!(queued_text(), "");

        let input = time_out_on_half()?;
        os::make_raw(&os::console());
        assert!(!input.wait(ZERO)?);
        assert_eq!(shown().0.concat(), "");
        Ok(())
    });
}

#[test]
fn a_whole_password_is_never_shown_or_recalled() {
    alone_with(os::private_console, || {
        let input = open()?;
        type_keys("user<enter>");
        assert_eq!(our_line(&input), "user");
        for keys in ["secret<enter>", "secrex<bs>t<enter>"] {
            toggle(ENABLE_ECHO_INPUT);
            type_keys(keys);
            assert!(input.wait(None)?);
            // The program turns echo on again before it reads.
            toggle(ENABLE_ECHO_INPUT);
            assert!(input.wait(ZERO)?);
            assert_eq!(our_line(&input), "secret");
        }
        type_keys("<up><enter>");
        assert_eq!(our_line(&input), "user");
        assert_eq!(shown().0, ["user", "user", ""]);
        Ok(())
    });
}

#[test]
fn discard_typed_erases_the_echo_and_loses_no_resize() {
    alone_with(os::private_console, || {
        let input = open()?;
        let resize = Signals::new(&[Signal::Resize])?;
        screen().write_all(b"> ")?;
        type_unfinished(&input, "yes<left>");
        os::resize();
        type_keys(&"more".repeat(999));
        input.discard_typed()?;
        assert_eq!((last_row().as_str(), cursor()), (">", (2, 0)));
        assert_eq!((queued_text().as_str(), resize.take()), ("", Some(Signal::Resize)));
        Ok(())
    });
}
