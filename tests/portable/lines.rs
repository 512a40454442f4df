//! Reading lines from an `Input`, and discarding typed ones.

use std::fs::{self, File};
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::string::FromUtf8Error;
use std::thread;
use std::time::Instant;

use waitany::*;

use crate::support::*;

const LIMIT: usize = 64 << 20;

#[clippy::msrv = "1.87"]
fn pipe() -> Result<(Input, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Input::new(reader)?, writer))
}

fn text(line: &str) -> Line {
    Line::Text(line.into())
}

fn file_with(bytes: &[u8]) -> Result<File> {
    let path = std::env::temp_dir().join(format!("waitany-lines-{}", fastrand::u64(..)));
    fs::write(&path, bytes)?;
    let file = File::open(&path);
    fs::remove_file(path).and(file)
}

/// As `BufRead::lines` returns it, with `None` for an error.
fn next(input: &Input, timeout: Timeout) -> Option<Option<String>> {
    match input.read_line(timeout) {
        Ok(Line::Text(line)) => Some(Some(line)),
        Ok(Line::TimedOut | Line::End) => None,
        Err(error) => Some(None).filter(|_| error.kind() == ErrorKind::InvalidData),
    }
}

#[test]
fn the_lines_are_those_of_std_however_the_bytes_are_cut() -> Result {
    let _watchdog = watchdog();
    let pieces: [&[u8]; 9] =
        [b"\n", b"\r\n", b"\r", b"a", b"word", "é".as_bytes(), "😀".as_bytes(), b"\n\n", b"\xff"];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..120 {
        let bytes: Vec<u8> =
            (0..random.usize(..30)).flat_map(|_| pieces[random.usize(..9)]).copied().collect();
        let expected: Vec<_> = bytes.lines().map(io::Result::ok).collect();
        let (input, mut writer) = pipe()?;
        let mut unsent = &bytes[..];
        let mut lines = Vec::new();
        let wait = EVERY_WAY[round % 4];
        while !unsent.is_empty() {
            let part;
            (part, unsent) = unsent.split_at(random.usize(1..=unsent.len().min(1 << (round % 5))));
            writer.write_all(part)?;
            while wait(input.handle(), ZERO)? {
                lines.extend(next(&input, ZERO));
            }
        }
        drop(writer);
        lines.extend(std::iter::from_fn(|| next(&input, Timeout::INFINITE)));
        assert_eq!(lines, expected, "{bytes:?}");

        let file = Input::new(file_with(&bytes)?)?;
        assert_eq!(std::iter::from_fn(|| next(&file, ZERO)).collect::<Vec<_>>(), expected);
        assert_eq!((input.read_line(ZERO)?, file.read_line(ZERO)?), (Line::End, Line::End));
    }
    Ok(())
}

#[test]
fn long_and_short_lines_and_other_reads_lose_no_byte() -> Result {
    let _watchdog = watchdog();
    let mut random = fastrand::Rng::with_seed(1);
    let mut line = |_| {
        let longest = 1 << random.u8(..20);
        (0..random.usize(..longest)).map(|_| random.alphabetic()).chain(['\n']).collect::<String>()
    };
    let all: String = (0..60).map(&mut line).collect();
    let input = Input::new(file_with(all.as_bytes())?)?;
    let mut read = Vec::new();
    let mut bytes = [0; 999];
    while let Line::Text(line) = input.read_line(None)? {
        let count = input.try_read(&mut bytes[..random.usize(..999)])?;
        read.extend([line.as_bytes(), b"\n", &bytes[..count]].concat());
    }
    assert!(read == all.as_bytes());
    Ok(())
}

#[test]
fn a_loop_gets_every_line_at_once_and_then_sleeps_even_on_half_a_line() -> Result {
    let _watchdog = watchdog();
    let (input, mut writer) = pipe()?;
    let mut set = set_of(&[&input]);
    let mut waits: Vec<Box<dyn FnMut(Timeout) -> Result<bool>>> = vec![Box::new(|timeout| {
        Ok(if timeout == ZERO { set.wait(timeout) } else { block_on(set.wait_async(timeout)) }?
            .is_some())
    })];
    waits.extend(EVERY_WAY.map(|wait| {
        let input = &input;
        Box::new(move |timeout| wait(input.handle(), timeout)) as _
    }));
    for mut wait in waits {
        writer.write_all(b"a\nb\nc\nhal")?;
        for line in [text("a"), text("b"), text("c"), Line::TimedOut] {
            assert!(wait(Timeout::INFINITE)? && wait(ZERO)?);
            assert_eq!(input.read_line(ZERO)?, line);
        }
        assert!(!wait(ZERO)? && !wait(ms(10).into())?);
        let start = Instant::now();
        assert!(input.read_line(ms(10))? == Line::TimedOut && start.elapsed() >= ms(10));
        assert_eq!(during(|| writer.write_all(b"f\n"), || input.read_line(None))?, text("half"));
        assert!(!wait(ZERO)?);
    }
    Ok(())
}

#[test]
fn other_reads_and_clones_get_the_held_bytes_first_and_what_is_left_signals() -> Result {
    let _watchdog = watchdog();
    let (input, mut writer) = pipe()?;
    let mut bytes = [0; 9];
    writer.write_all(b"Content-Length: 4\r\n\r\nbody")?;
    assert_eq!(
        [input.read_line(None)?, input.read_line(None)?],
        [text("Content-Length: 4"), text("")]
    );
    assert_signaled(input.handle());
    assert_eq!((input.clone().try_read(&mut bytes)?, &bytes[..4]), (4, &b"body"[..]));
    assert_not_signaled(input.handle());

    writer.write_all(b"abc")?;
    assert_eq!(input.read_line(ZERO)?, Line::TimedOut);
    assert_not_signaled(input.handle());
    assert_eq!((&input).read(&mut bytes[..1])?, 1);
    assert_signaled(input.handle());
    writer.write_all(b"d\n")?;
    assert_eq!(input.read_line(ZERO)?, text("bcd"));
    Ok(())
}

#[test]
fn a_wait_that_is_already_asleep_sees_what_another_read_leaves() {
    alone_with(os::private_console, || {
        let (pipe, mut writer) = pipe()?;
        let (terminal, mut press) = os::terminal();
        for wait in EVERY_WAY {
            writer.write_all(b"ab")?;
            press("ab");
            for input in [&pipe, &terminal] {
                assert_eq!(input.read_line(ms(50))?, Line::TimedOut);
                let take_one = || {
                    thread::sleep(ms(50));
                    input.try_read(&mut [0]).map(drop)
                };
                assert!(during(take_one, || wait(input.handle(), Timeout::INFINITE))?);
                assert_eq!(input.try_read(&mut [0; 9])?, 1);
            }
        }
        Ok(())
    });
}

#[test]
fn a_last_line_without_an_end_comes_at_a_zero_timeout() {
    alone(|| {
        let (input, mut writer) = pipe()?;
        writer.write_all(b"no end")?;
        drop(writer);
        assert_eq!(
            [(); 3].map(|()| input.read_line(ZERO).unwrap()),
            [text("no end"), Line::End, Line::End]
        );
        Ok(())
    });
}

#[test]
fn a_terminals_one_time_end_comes_after_its_last_line() {
    alone_with(os::private_console, || {
        let (terminal, mut press) = os::line_terminal();
        let input = Input::new(terminal)?;
        press("one\ntwo\x04\x04");
        assert_eq!(
            [input.read_line(GENEROUS)?, input.read_line(GENEROUS)?],
            [text("one"), text("two")],
            "Ctrl-D on an empty line was not reported; gVisor's terminals never report it"
        );
        assert_signaled(input.handle());
        assert_eq!([input.read_line(ZERO)?, input.read_line(ZERO)?], [Line::End, Line::TimedOut]);
        press("three\n");
        assert_eq!(input.read_line(None)?, text("three"));
        Ok(())
    });
}

#[test]
fn in_raw_mode_enter_ends_no_line() {
    alone_with(os::private_console, || {
        let (input, mut press) = os::terminal();
        press("a\r");
        assert_eq!(input.read_line(ms(50))?, Line::TimedOut);
        press("b\n");
        assert_eq!(input.read_line(None)?, text("a\rb"));
        Ok(())
    });
}

fn assert_std_gets_the_second_answer() -> Result {
    assert_eq!(Input::stdin()?.read_line(ZERO)?, text("y"));
    assert_eq!(io::stdin().lines().next().unwrap()?, "bob");
    Ok(())
}

#[test]
fn std_gets_the_piped_answers_that_follow_ours() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(b"y\nbob\n")?;
        os::redirect(0, reader);
        assert_std_gets_the_second_answer()?;
        os::redirect(0, file_with(b"y\r\nbob\r\n")?);
        assert_std_gets_the_second_answer()
    });
}

#[test]
fn all_that_come_from_stdin_share_what_was_read_ahead() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        os::redirect(0, reader);
        // It is longer than what is read without reading ahead.
        let long = "x".repeat(5000);
        let first =
            during(|| writer.write_all(long.as_bytes()), || Input::stdin()?.read_line(ms(300)));
        assert_eq!(first?, Line::TimedOut);
        while Input::stdin()?.wait(ZERO)? {
            assert_eq!(Input::stdin()?.read_line(ZERO)?, Line::TimedOut);
        }
        writer.write_all(b"\nb\nc\n")?;
        assert_eq!(Input::stdin()?.read_line(None)?, text(&long));
        let one = Input::stdin()?;
        let other = Input::stdin()?;
        assert_signaled(one.handle());
        assert_eq!([other.read_line(ZERO)?, one.read_line(ZERO)?], [text("b"), text("c")]);
        assert_not_signaled(other.handle());
        Ok(())
    });
}

#[test]
fn a_line_that_is_not_utf_8_is_one_error_that_holds_its_bytes() -> Result {
    let input = Input::new(file_with(b"caf\x82\r\nnext\n")?)?;
    let error = input.read_line(None).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert_eq!(error.downcast::<FromUtf8Error>()?.as_bytes(), b"caf\x82");
    assert_eq!(input.read_line(None)?, text("next"));
    Ok(())
}

#[test]
fn a_line_over_the_limit_is_one_error_and_the_next_line_follows() {
    alone(|| {
        let longest = vec![b'x'; LIMIT];
        let parts: [&[u8]; 6] = [&longest, b"\r\n", &longest, b"y\nnext\n", &longest, b"yz\nlast"];
        let input = Input::new(file_with(&parts.concat())?)?;
        assert!(matches!(input.read_line(None)?, Line::Text(line) if line.len() == LIMIT));
        assert_error(input.read_line(None), ErrorKind::InvalidData, &["64 MiB"]);
        assert_eq!(input.read_line(None)?, text("next"));

        assert_error(input.read_line(None), ErrorKind::InvalidData, &["64 MiB"]);
        let mut bytes = vec![0; LIMIT + 4];
        (&input).read_exact(&mut bytes)?;
        assert!(bytes.starts_with(&longest) && bytes.ends_with(b"yz\nl"));
        assert_eq!(input.read_line(None)?, text("ast"));
        Ok(())
    });
}

#[test]
fn a_flood_without_a_newline_keeps_the_timeout_and_the_memory_limit() {
    alone(|| {
        let (input, mut writer) = pipe()?;
        let block = vec![b'x'; 1 << 20];
        let before = heap_bytes();
        thread::spawn(move || while writer.write_all(&block).is_ok() {});
        let error = loop {
            match input.read_line(ZERO) {
                Ok(line) => {
                    assert!(line == Line::TimedOut && heap_bytes() < before + LIMIT + (1 << 20))
                }
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        for timeout in [ZERO, ms(50).into()] {
            assert_eq!(input.read_line(timeout)?, Line::TimedOut);
            assert!(heap_bytes() < before + (1 << 20), "{} bytes", heap_bytes() - before);
        }

        // A file never says that it would block.
        let file = Input::new(file_with(&vec![b'x'; 8 << 20])?)?;
        assert_eq!(file.read_line(ZERO)?, Line::TimedOut);
        Ok(())
    });
}

const NEEDS_TCFLUSH: &str = "on Unix this is `tcflush`, which gVisor lacks";

#[test]
fn discard_typed_drops_half_an_answer_and_whole_ones_that_were_typed_ahead() {
    alone_with(os::private_console, || {
        let (terminal, mut press) = os::line_terminal();
        let input = Input::new(terminal)?;
        press("y");
        assert_eq!(input.read_line(ms(200))?, Line::TimedOut);
        input.discard_typed().expect(NEEDS_TCFLUSH);
        press("\n");
        assert_eq!(input.read_line(None)?, text(""));

        press("one\ntwo\nthr");
        assert_eq!((&input).read(&mut [0])?, 1);
        // A terminal takes in its keys a moment after they are typed.
        thread::sleep(ms(200));
        input.discard_typed().expect(NEEDS_TCFLUSH);
        assert_not_signaled(input.handle());
        press("no\n");
        assert_eq!(input.read_line(None)?, text("no"));
        Ok(())
    });
}

#[test]
fn discard_typed_drops_what_was_read_ahead() {
    alone_with(os::private_console, || {
        let (input, mut press) = os::terminal();
        press("a\nb\nc");
        thread::sleep(ms(200));
        assert_eq!(input.read_line(None)?, text("a"));
        input.discard_typed().expect(NEEDS_TCFLUSH);
        assert_not_signaled(input.handle());
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}

#[test]
fn discard_typed_keeps_piped_answers() -> Result {
    let _watchdog = watchdog();
    let (piped, mut writer) = pipe()?;
    writer.write_all(b"a\nb\n")?;
    for input in [piped, Input::new(file_with(b"a\nb\n")?)?] {
        for line in ["a", "b"] {
            input.discard_typed()?;
            assert_eq!(input.read_line(ZERO)?, text(line));
        }
    }
    Ok(())
}

#[test]
fn lossy_lines_are_those_of_std_with_replacements() -> Result {
    let _watchdog = watchdog();
    let pieces: [&[u8]; 7] = [b"\n", b"\r\n", b"a", "€".as_bytes(), b"\xe9", b"\xe2\x82", b"\xff"];
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..9999).flat_map(|_| pieces[random.usize(..7)]).copied().collect();
    let input = Input::new(file_with(&bytes)?)?;
    for line in String::from_utf8_lossy(&bytes).lines() {
        assert_eq!(input.read_line_lossy(None)?, text(line));
    }
    assert_eq!(input.read_line_lossy(None)?, Line::End);
    Ok(())
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_first_line() -> Result {
    let _watchdog = watchdog();
    let long = "x".repeat(99_999);
    for read_line in [Input::read_line, Input::read_line_lossy] {
        for (whole, first) in [
            ("\u{FEFF}n\r\n", "n"),
            ("\u{FEFF}\u{FEFF}\n", "\u{FEFF}"),
            (&format!("{long}\n"), &long),
        ] {
            let input = Input::new(file_with(format!("{whole}\u{FEFF}kept").as_bytes())?)?;
            assert_eq!(
                [read_line(&input, ZERO)?, read_line(&input, ZERO)?],
                [first, "\u{FEFF}kept"].map(text)
            );
        }
        assert_eq!(read_line(&Input::new(file_with("\u{FEFF}".as_bytes())?)?, ZERO)?, Line::End);

        let (input, mut writer) = pipe()?;
        for byte in "\u{FEFF}n".bytes() {
            writer.write_all(&[byte])?;
            assert_eq!(read_line(&input, ZERO)?, Line::TimedOut);
        }
        writer.write_all(b"\n")?;
        assert_eq!(read_line(&input, ZERO)?, text("n"));
    }
    Ok(())
}

#[test]
fn other_reads_still_get_a_byte_order_mark() -> Result {
    let _watchdog = watchdog();
    let (input, mut writer) = pipe()?;
    writer.write_all("\u{FEFF}n".as_bytes())?;
    assert_eq!(input.read_line(ZERO)?, Line::TimedOut);
    assert_eq!(input.try_read(&mut [0; 9])?, 4);

    let input = Input::new(file_with("a\u{FEFF}\n".as_bytes())?)?;
    assert_eq!((input.try_read(&mut [0])?, input.read_line(ZERO)?), (1, text("\u{FEFF}")));
    Ok(())
}

#[test]
fn a_line_that_memory_cannot_hold_is_one_error_and_the_next_line_follows() {
    alone(|| {
        // The second fits, but its text with the replacements does not.
        let lines = [&vec![b'x'; 8 << 20][..], b"next", &vec![0xFF; 400_000], b"last"];
        let input = Input::new(file_with(&lines.join(&b'\n'))?)?;
        for next in ["next", "last"] {
            let [long, short] = refusing_allocations_from(1 << 20, || {
                [(); 2].map(|()| input.read_line_lossy(None))
            });
            assert_error(long, ErrorKind::OutOfMemory, &["line"]);
            assert_eq!(short?, text(next));
        }
        Ok(())
    });
}

#[test]
fn a_sleeping_read_gets_half_a_line_that_read_line_has_taken() -> Result {
    let _watchdog = watchdog();
    type Reading = fn(&mut Input, &mut [u8]) -> Result<usize>;
    let reads: &[Reading] = &[
        Read::read,
        #[cfg(feature = "futures")]
        |input, bytes| block_on(futures_lite::AsyncReadExt::read(input, bytes)),
    ];
    for read in reads.repeat(40) {
        let (input, mut writer) = pipe()?;
        let mut clone = input.clone();
        let reader = thread::spawn(move || read(&mut clone, &mut [0; 9]));
        thread::sleep(ms(3));
        writer.write_all(b"half")?;
        assert_eq!(input.read_line(ZERO)?, Line::TimedOut);
        assert_eq!(reader.join().unwrap()?, 4);
    }
    Ok(())
}
