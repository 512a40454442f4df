//! The kinds of pipe, file and standard input that only Windows has.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::net::TcpListener;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, AsRawSocket, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use waitany::*;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::*;

use super::foreign_objects;
use super::named::unique;
use crate::support::*;

pub fn named_pipe(name: &str, flags: u32, mode: u32) -> Result<(OwnedHandle, File)> {
    let path = format!(r"\\.\pipe\{}", unique(name));
    let wide = os::wide(&path);
    let flags = flags | PIPE_ACCESS_INBOUND;
    let server = foreign_objects::own(unsafe {
        CreateNamedPipeW(wide.as_ptr(), flags, mode, 1, 4096, 4096, 0, null())
    });
    Ok((server, File::options().write(true).open(path)?))
}

#[test]
fn a_message_pipe_reads_as_a_stream() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let mode = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
        let (server, mut client) = named_pipe(&format!("messages-{flags}"), flags, mode)?;
        let input = Input::new(server)?;
        let mut bytes = [0; 2];
        let mut text = Vec::<u8>::new();
        // An empty message is neither data nor the end.
        assert!(!during(|| client.write(b"").map(drop), || input.wait(ms(30)))?);
        let write =
            move || [&b"abc"[..], b"", b"de"].iter().try_for_each(|m| client.write(m).map(drop));
        during(write, || {
            while input.wait(None)? {
                match input.try_read(&mut bytes)? {
                    0 => break,
                    count => text.extend(&bytes[..count]),
                }
            }
            Result::Ok(())
        })?;
        assert_eq!(text, b"abcde");
    }
    Ok(())
}

#[test]
fn only_our_own_read_is_cancelled() -> Result {
    let _watchdog = watchdog();
    let (server, mut client) = named_pipe("shared", FILE_FLAG_OVERLAPPED, PIPE_TYPE_BYTE)?;
    let input = Input::new(server.try_clone()?)?;
    let done = foreign_objects::event(true);
    let mut request = OVERLAPPED { hEvent: done.as_raw_handle(), ..Default::default() };
    let mut bytes = [0; 3];
    let mut count = 0;
    unsafe { ReadFile(server.as_raw_handle(), bytes.as_mut_ptr(), 3, null_mut(), &mut request) };
    assert!(!input.wait(ms(10))?);
    client.write_all(b"abc")?;
    assert_ne!(unsafe { GetOverlappedResult(server.as_raw_handle(), &request, &mut count, 1) }, 0);
    assert_eq!((count, &bytes), (3, b"abc"));
    Ok(())
}

#[test]
fn what_cannot_be_watched_is_unsupported() -> Result {
    let (never_waits, _client) = named_pipe("nowait", 0, PIPE_NOWAIT)?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let socket = unsafe { BorrowedHandle::borrow_raw(listener.as_raw_socket() as _) };
    for handle in [never_waits, socket.try_clone_to_owned()?, foreign_objects::event(true)] {
        assert_error(Input::new(handle), ErrorKind::Unsupported, &["cannot tell when"]);
    }
    Ok(())
}

#[test]
fn an_overlapped_file_is_read_in_order() -> Result {
    let _watchdog = watchdog();
    let path = std::env::temp_dir().join(unique("overlapped"));
    fs::write(&path, b"abc")?;
    let input =
        Input::new(File::options().read(true).custom_flags(FILE_FLAG_OVERLAPPED).open(&path)?)?;
    let mut bytes = [0; 2];
    assert_eq!([(); 3].map(|()| input.try_read(&mut bytes).unwrap()), [2, 1, 0]);
    assert_eq!(&bytes, b"cb");
    drop(input);
    fs::remove_file(path)
}

#[test]
fn a_missing_stdin_is_at_its_end() {
    alone(|| {
        for missing in [null_mut(), -1_isize as _] {
            assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, missing) }, 0);
            let stdin = Input::stdin()?;
            assert_eq!(
                (stdin.kind(), stdin.wait(None)?, stdin.try_read(&mut [0])?),
                (InputKind::Null, true, 0)
            );
        }
        Ok(())
    });
}

#[test]
fn inputs_for_one_stdin_share_a_thread_that_ends_with_them() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        let threads = os::thread_count();
        assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, reader.as_raw_handle()) }, 0);
        let inputs = [Input::stdin()?, Input::stdin()?];
        assert_eq!(wait_for_handles(&handles(&inputs), ms(10))?, None);
        eventually("a thread has named itself", || os::thread_count() > threads);
        assert_eq!(os::thread_count(), threads + 1);
        writer.write_all(b"x")?;
        assert!(inputs[1].wait(None)?);

        let (other, _writer) = io::pipe()?;
        assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, other.as_raw_handle()) }, 0);
        assert!(!Input::stdin()?.wait(ZERO)?, "this is another pipe");
        drop(inputs);
        eventually("the thread has ended", || os::thread_count() == threads);
        Ok(())
    });
}

#[test]
fn an_empty_message_does_not_hide_the_end() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let mode = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
        let (server, mut client) = named_pipe(&format!("last-empty-{flags}"), flags, mode)?;
        let input = Input::new(server)?;
        assert_eq!(client.write(b"")?, 0);
        assert!(!input.wait(ZERO)?);
        drop(client);
        assert!(input.wait(ZERO)?);
        assert_eq!(input.try_read(&mut [0])?, 0);
    }
    Ok(())
}

#[test]
fn a_pipe_that_another_holder_stops_from_waiting_is_named_as_the_cause() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let name = format!("turned-nowait-{flags}");
        let (server, mut client) = named_pipe(&name, flags | PIPE_ACCESS_OUTBOUND, PIPE_TYPE_BYTE)?;
        let input = Input::new(server.try_clone()?)?;
        let set_mode = |mode: u32| unsafe {
            SetNamedPipeHandleState(server.as_raw_handle(), &mode, null(), null())
        };
        assert_ne!(set_mode(PIPE_NOWAIT), 0);
        for wait in EVERY_WAY {
            assert_error(
                wait(input.handle(), GENEROUS.into()),
                ErrorKind::Unsupported,
                &["PIPE_NOWAIT"],
            );
        }
        client.write_all(b"x")?;
        assert_eq!((input.wait(None)?, input.try_read(&mut [0; 4])?), (true, 1));
        assert_ne!(set_mode(PIPE_WAIT), 0);
        assert_not_signaled(input.handle());
    }
    Ok(())
}

#[test]
fn a_write_that_is_cancelled_after_our_peek_blocks_no_read() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let (server, mut client) =
            named_pipe(&format!("cancelled-{flags}"), flags, PIPE_TYPE_BYTE)?;
        let input = Input::new(server)?;
        let raw_client = client.try_clone()?;
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| client.write(&[0; 1 << 16]).is_err());
            assert_eq!((input.wait(None)?, input.try_read(&mut [0; 100])?), (true, 100));
            assert_ne!(unsafe { CancelIoEx(raw_client.as_raw_handle(), null()) }, 0);
            assert!(writer.join().unwrap());
            Result::Ok(())
        })?;
        while input.try_read(&mut [0; 100]).is_ok() {}
        assert_not_signaled(input.handle());
        assert!(during(|| client.write_all(b"x"), || input.wait(None))?);
    }
    Ok(())
}
