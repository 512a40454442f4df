//! The kinds of writing end that only Windows has.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, AsRawSocket, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use waitany::*;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::Pipes::*;

use super::foreign_objects;
use super::imports::intercept;
use super::named::unique;
use crate::support::*;

/// A two-way pipe's server end, and the path to open the other by.
pub fn listening(name: &str, flags: u32, mode: u32) -> (OwnedHandle, String) {
    let path = format!(r"\\.\pipe\{}", unique(name));
    let wide = os::wide(&path);
    let flags = flags | PIPE_ACCESS_DUPLEX;
    let server = unsafe { CreateNamedPipeW(wide.as_ptr(), flags, mode, 1, 4096, 4096, 0, null()) };
    (foreign_objects::own(server), path)
}

pub fn open(path: &str, flags: u32) -> Result<File> {
    File::options().read(true).write(true).custom_flags(flags).open(path)
}

#[test]
fn an_overlapped_two_way_pipe_is_read_and_written_in_one_set() -> Result {
    let _watchdog = watchdog();
    let (server, path) = listening("two-way", 0, PIPE_TYPE_BYTE);
    let client = open(&path, FILE_FLAG_OVERLAPPED)?;
    let server = File::from(server);
    std::thread::spawn(move || io::copy(&mut &server, &mut &server));
    let input = Input::new(client.try_clone()?)?;
    let output = OutputPipe::new(client)?;
    let bytes = pattern(1 << 20);
    let mut echoed = Vec::<u8>::new();
    let mut sent = 0;
    let mut set = set_of(&[input.handle(), output.handle()]);
    let mut buffer = [0; 8192];
    while echoed.len() < bytes.len() {
        match set.wait(None)? {
            Some(0) => echoed.extend(input.try_read(&mut buffer).map(|count| &buffer[..count])?),
            _ if sent == bytes.len() => assert!(set.remove(&1)?),
            _ => sent += output.try_write(&bytes[sent..])?,
        }
    }
    assert!(echoed == bytes);
    Ok(())
}

#[test]
fn a_server_that_disconnects_is_a_broken_pipe() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let (server, path) = listening(&format!("disconnects-{flags}"), 0, PIPE_TYPE_BYTE);
        let mut output = OutputPipe::new(open(&path, flags)?)?;
        fill_pipe(&output);
        assert_ne!(unsafe { DisconnectNamedPipe(server.as_raw_handle()) }, 0);
        assert_error(output.flush(), ErrorKind::BrokenPipe, &[]);
        assert_error(output.try_write(b"x"), ErrorKind::BrokenPipe, &[]);
    }
    Ok(())
}

#[test]
fn an_empty_write_sends_no_message() -> Result {
    let _watchdog = watchdog();
    let (server, path) = listening("no-empty", 0, PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE);
    let mut output = OutputPipe::new(open(&path, 0)?)?;
    assert_eq!((output.try_write(b"")?, output.write(b"")?, output.write(b"ab")?), (0, 0, 2));
    assert_eq!(File::from(server).read(&mut [0; 9])?, 2);
    Ok(())
}

#[test]
fn queued_writes_stay_messages_of_their_own() -> Result {
    let _watchdog = watchdog();
    let (mut reader, writer) = os::message_stream()?;
    let output = OutputPipe::new(writer)?;
    let mut bytes = [0; 999];
    for length in 1..200 {
        assert_eq!(output.try_write(&bytes[..length])?, length);
    }
    assert!((1..200).all(|length| reader.read(&mut bytes).unwrap() == length));
    Ok(())
}

#[test]
fn what_cannot_be_written_to_is_refused_with_its_cause() -> Result {
    let _watchdog = watchdog();
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let socket = unsafe { BorrowedHandle::borrow_raw(listener.as_raw_socket() as _) };
    for handle in
        [socket.try_clone_to_owned()?, foreign_objects::event(true), listening("alone", 0, 0).0]
    {
        assert_error(OutputPipe::new(handle), ErrorKind::Unsupported, &["connected Win32 pipe"]);
    }
    let (server, path) = listening("turns-nowait", 0, PIPE_TYPE_BYTE);
    let _client = open(&path, 0)?;
    let mut output = OutputPipe::new(server.try_clone()?)?;
    let mode = PIPE_NOWAIT;
    assert_ne!(
        unsafe { SetNamedPipeHandleState(server.as_raw_handle(), &mode, null(), null()) },
        0
    );
    assert_error(output.write_all(&[0; 1 << 17]), ErrorKind::Unsupported, &["PIPE_NOWAIT"]);
    assert_error(OutputPipe::new(server), ErrorKind::Unsupported, &["PIPE_NOWAIT"]);
    Ok(())
}

#[test]
fn a_server_that_may_only_write_and_has_no_client_says_so_after_a_write() -> Result {
    let _watchdog = watchdog();
    let path = os::wide(format!(r"\\.\pipe\{}", unique("outbound")));
    let server =
        unsafe { CreateNamedPipeW(path.as_ptr(), PIPE_ACCESS_OUTBOUND, 0, 1, 0, 0, 0, null()) };
    let mut output = OutputPipe::new(foreign_objects::own(server))?;
    assert_error(output.write(b"x"), ErrorKind::Unsupported, &["no client", "connected"]);
    assert_eq!(output.try_write(b"x")?, 1);
    assert_error(output.flush(), ErrorKind::Unsupported, &["no client", "connected"]);
    Ok(())
}

/// On Windows any other call on a synchronous handle would queue behind the write.
#[test]
fn a_synchronous_pipe_is_left_alone_while_our_write_is_pending() {
    static WRITING: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        let (mut reader, writer) = io::pipe()?;
        let output = OutputPipe::new(writer)?;
        intercept!(WriteFile(pipe: usize, b: usize, c: u32, d: usize, e: usize) -> i32, |real| {
            assert_eq!(WRITING.swap(pipe, SeqCst), 0);
            let result = real(pipe, b, c, d, e);
            WRITING.store(0, SeqCst);
            result
        });
        intercept!(CloseHandle(handle: usize) -> i32, |real| {
            assert_ne!(WRITING.load(SeqCst), handle);
            real(handle)
        });
        intercept!(NtQueryInformationFile(handle: usize, b: usize, c: usize, d: u32, e: i32) -> i32, |real| {
            assert_ne!(WRITING.load(SeqCst), handle);
            real(handle, b, c, d, e)
        });
        let accepted = fill_pipe(&output);
        eventually("our write is pending", || WRITING.load(SeqCst) != 0);
        assert_not_signaled(output.handle());
        assert_error(output.try_write(b"x"), ErrorKind::WouldBlock, &[]);
        drop(output);
        assert_eq!(reader.read_to_end(&mut Vec::new())?, accepted);
        Ok(())
    });
}
