//! Standard output as a console, an overlapped pipe and a socket.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::thread;

use waitany::*;
use windows_sys::Win32::Foundation::{
    STATUS_CONNECTION_ABORTED, STATUS_CONNECTION_RESET, STATUS_INVALID_PARAMETER,
};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;

use super::console::{screen, shown};
use super::imports::intercept;
use super::named::unique;
use super::output_pipes::{listening, open};
use crate::support::*;

#[test]
fn a_console_shows_any_bytes_and_a_character_that_is_split_between_writes() {
    alone_with(os::private_console, || {
        io::stdout().flush()?;
        (1..3).for_each(|stream| os::redirect(stream, screen()));
        for open in [OutputPipe::stdout, OutputPipe::stderr] {
            "aé€ж\n".bytes().try_for_each(|byte| open()?.write_all(&[byte]))?;
            open()?.write_all(b"caf\x82\n")?;
            open()?.try_write(b"\xE2\x82")?;
            open()?.write_all(b"!\n")?;
        }
        writeln!(io::stdout(), "std")?;
        let each = ["aé€ж", "caf\u{FFFD}", "\u{FFFD}!"];
        assert_eq!(shown().0, [&each[..], &each, &["std", ""]].concat());
        assert_eq!(OutputPipe::stdout()?.handle(), OutputPipe::stderr()?.handle());
        Ok(())
    });
}

#[test]
fn long_text_and_another_threads_lines_both_reach_a_console() {
    alone_with(os::private_console, || {
        io::stdout().flush()?;
        os::redirect(1, screen());
        let mut stdout = OutputPipe::stdout()?;
        let text = "日本語のテキストですよね!\n".repeat(11_700);
        let printing = thread::spawn(|| (0..300).try_for_each(|_| writeln!(io::stdout(), "std")));
        for part in text.as_bytes().chunks(1 << 16) {
            stdout.wait(None)?;
            // The last part may have ended within a character.
            writeln!(io::stdout(), "std")?;
            assert_eq!(stdout.try_write(part)?, part.len());
        }
        printing.join().unwrap()?;
        stdout.write_all("終\n".as_bytes())?;
        writeln!(io::stdout(), "std")?;
        let rows = shown().0.concat();
        assert!(rows.contains('終') && rows.ends_with("std") && !rows.contains('\u{FFFD}'));
        Ok(())
    });
}

#[test]
fn one_overlapped_pipe_can_be_all_three_streams() {
    alone(|| {
        let (server, path) = listening("all-three", 0, 0);
        let client = open(&path, FILE_FLAG_OVERLAPPED)?;
        let mut server = File::from(server);
        io::stdout().flush()?;
        (0..3).for_each(|stream| os::redirect(stream, client.try_clone().unwrap()));
        let slow_peer = thread::spawn(move || {
            let mut all = vec![0; 200_000];
            for part in all.chunks_mut(5000) {
                // The end of each read of ours signals the handle, while a write is pending.
                server.write_all(b"x").unwrap();
                thread::sleep(ms(5));
                server.read_exact(part).unwrap();
            }
            all
        });
        thread::spawn(|| io::copy(&mut Input::stdin()?, &mut io::sink()));
        let bytes = pattern(200_000);
        let mut both = [OutputPipe::stdout()?, OutputPipe::stderr()?];
        for (number, part) in bytes.chunks(20_000).enumerate() {
            both[number % 2].write_all(part)?;
        }
        assert!(slow_peer.join().unwrap() == bytes);
        Ok(())
    });
}

#[test]
fn an_overlapped_file_is_appended_to_and_a_synchronous_one_keeps_its_position() {
    use std::os::windows::fs::OpenOptionsExt;
    alone(|| {
        let path = std::env::temp_dir().join(unique("stdout"));
        for (flags, expected) in [(0, "one two ..."), (FILE_FLAG_OVERLAPPED, "...........one two ")]
        {
            std::fs::write(&path, "...........")?;
            io::stdout().flush()?;
            os::redirect(1, File::options().write(true).custom_flags(flags).open(&path)?);
            let mut stdout = OutputPipe::stdout()?;
            stdout.write_all(b"one ")?;
            stdout.try_write(b"two ")?;
            stdout.flush()?;
            assert_eq!(std::fs::read_to_string(&path)?, expected);
        }
        // std fails on what it has buffered, which must not stop us.
        write!(io::stdout(), "no newline")?;
        OutputPipe::stdout()?.write_all(b"three")?;
        assert!(std::fs::read_to_string(&path)?.ends_with("three"));
        std::fs::remove_file(path)
    });
}

#[test]
fn a_socket_that_is_overlapped_as_usual_takes_writes() {
    use std::os::windows::io::{FromRawHandle, IntoRawSocket, OwnedHandle};
    static SOCKET: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    alone(|| {
        let (mut reader, socket) = tcp_pair()?;
        let socket = *SOCKET.get_or_init(|| socket.into_raw_socket() as usize);
        io::stdout().flush()?;
        os::redirect(1, unsafe { OwnedHandle::from_raw_handle(socket as _) });
        // Windows wants an offset here, and Wine does not.
        intercept!(NtWriteFile(file: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32, offset: *const i64, i: usize) -> i32, |real| {
            if SOCKET.get() == Some(&file) && unsafe { offset.as_ref() } != Some(&0) {
                return STATUS_INVALID_PARAMETER;
            }
            real(file, b, c, d, e, f, g, offset, i)
        });
        let mut stdout = OutputPipe::stdout()?;
        stdout.write_all(b"one ")?;
        stdout.try_write(b"two")?;
        stdout.flush()?;
        let mut text = [0; 7];
        reader.read_exact(&mut text)?;
        assert_eq!(&text, b"one two");
        Ok(())
    });
}

fn assert_is_a_lost_reader(status: i32) -> Result {
    static STDOUT: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    static FAILURE: std::sync::atomic::AtomicI32 = std::sync::atomic::AtomicI32::new(0);
    STDOUT.get_or_init(|| std::os::windows::io::AsRawHandle::as_raw_handle(&io::stdout()).addr());
    FAILURE.store(status, std::sync::atomic::Ordering::SeqCst);
    intercept!(NtWriteFile(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32, h: usize, i: usize) -> i32, |real| {
        if STDOUT.get() == Some(&a) { FAILURE.load(SeqCst) } else { real(a, b, c, d, e, f, g, h, i) }
    });
    assert_error(OutputPipe::stdout()?.write(b"x\n"), ErrorKind::BrokenPipe, &[]);
    Ok(())
}

#[test]
fn an_aborted_connection_is_a_broken_pipe() {
    alone(|| assert_is_a_lost_reader(STATUS_CONNECTION_ABORTED));
}

#[test]
fn a_reset_connection_is_a_broken_pipe() {
    alone(|| assert_is_a_lost_reader(STATUS_CONNECTION_RESET));
}
