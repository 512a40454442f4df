//! On Windows two polls of one socket disturb each other, even if one ends at once. Wine allows it.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::os::windows::io::{AsRawHandle, AsSocket, BorrowedSocket, OwnedHandle};
use std::sync::{LazyLock, Mutex};
use std::thread;

use waitany::*;
use windows_sys::Win32::Foundation::STATUS_PENDING;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{SetEvent, WaitForSingleObject};

use super::foreign_objects;
use super::imports::intercept;
use crate::support::*;

/// For each socket whose last poll did not end at once: that poll's driver handle and event.
static POLLS: LazyLock<Mutex<HashMap<usize, (usize, usize)>>> = LazyLock::new(Mutex::default);

fn refuse_a_second_poll() {
    intercept!(NtDeviceIoControlFile(driver: usize, event: usize, a: usize, b: usize, c: usize, code: u32, input: *const u8, d: u32, e: usize, f: u32) -> i32, |real| {
        assert_eq!(code, 0x12024);
        let socket = unsafe { input.add(16).cast::<usize>().read() };
        let mut polls = POLLS.lock().unwrap();
        if let Some((_, earlier)) = polls.remove(&socket) {
            assert_eq!(unsafe { WaitForSingleObject(earlier as _, 0) }, 0, "a poll of this socket is pending");
        }
        let status = real(driver, event, a, b, c, code, input, d, e, f);
        if status == STATUS_PENDING {
            polls.insert(socket, (driver, event));
        }
        status
    });
}

#[test]
fn every_mix_of_waits_keeps_to_one_poll_of_a_socket() {
    alone(|| {
        refuse_a_second_poll();
        let (near, mut far) = tcp_pair()?;
        let socket = Socket::new(near)?;
        let task = Task::new();
        let both = [socket.handle(), socket.writable()];
        for is_full in [false, true] {
            let mut sent = vec![0; if is_full { fill(socket.get_ref()) } else { 0 }];
            let mut set = set_of(&both);
            let pending = task.start(socket.wait_async(None));
            let check = |handle: Handle<'_>, is_signaled: bool| {
                for _ in 0..10 {
                    if is_signaled { assert_signaled(handle) } else { assert_not_signaled(handle) }
                }
            };
            thread::scope(|scope| {
                scope.spawn(|| check(both[0], false));
                check(both[1], !is_full);
            });
            assert_eq!(set.wait(ms(20))?, (!is_full).then_some(1));
            far.write_all(b"x")?;
            assert!(task.finish(pending)?);
            socket.get_ref().read_exact(&mut [0])?;
            assert_eq!(during(|| far.read_exact(&mut sent), || set.wait(None))?, Some(1));
        }
        Ok(())
    });
}

#[test]
fn no_handle_to_the_driver_has_more_than_500_polls() {
    alone(|| {
        refuse_a_second_poll();
        let bind = |_| Socket::new(std::net::UdpSocket::bind("127.0.0.1:0").unwrap()).unwrap();
        let _set = set_of(&(0..1100).map(bind).collect::<Vec<_>>());
        let mut counts = HashMap::<usize, usize>::new();
        POLLS
            .lock()
            .unwrap()
            .values()
            .for_each(|(driver, _)| *counts.entry(*driver).or_default() += 1);
        let mut counts: Vec<usize> = counts.into_values().collect();
        counts.sort_unstable();
        assert_eq!(counts, [100, 500, 500]);
        Ok(())
    });
}

#[test]
fn a_handle_that_is_no_socket_is_refused() {
    struct Impostor(OwnedHandle);
    impl AsSocket for Impostor {
        fn as_socket(&self) -> BorrowedSocket<'_> {
            unsafe { BorrowedSocket::borrow_raw(self.0.as_raw_handle() as _) }
        }
    }
    alone(|| {
        // Before Winsock has been started, and after.
        for _ in 0..2 {
            assert_error(
                Socket::new(Impostor(foreign_objects::event(true))),
                ErrorKind::InvalidInput,
                &["not a socket"],
            );
            tcp_pair()?;
        }
        Ok(())
    });
}

#[test]
fn a_poll_or_a_read_is_not_freed_just_because_its_event_is_set() {
    /// The address of the last request's status, if that was pending, and its event.
    static PENDING: Mutex<(usize, usize)> = Mutex::new((0, 0));
    static CANCELS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    alone(|| {
        intercept!(NtDeviceIoControlFile(a: usize, event: usize, b: usize, c: usize, status: usize, d: u32, e: usize, f: u32, g: usize, h: u32) -> i32, |real| {
            *PENDING.lock().unwrap() = (status, event);
            real(a, event, b, c, status, d, e, f, g, h)
        });
        intercept!(ReadFile(a: usize, b: usize, c: u32, d: usize, request: *const OVERLAPPED) -> i32, |real| {
            *PENDING.lock().unwrap() = (request as usize, unsafe { (*request).hEvent } as usize & !1);
            real(a, b, c, d, request)
        });
        intercept!(NtCancelIoFileEx(a: usize, request: usize, b: usize) -> i32, |real| {
            CANCELS.lock().unwrap().push(request);
            real(a, request, b)
        });
        intercept!(CancelIoEx(a: usize, request: usize) -> i32, |real| {
            CANCELS.lock().unwrap().push(request);
            real(a, request)
        });
        let (near, mut far) = tcp_pair()?;
        let (pipe, mut writer) = super::pipes::named_pipe("early", FILE_FLAG_OVERLAPPED, 0)?;
        let socket = Socket::new(near)?;
        let input = Input::new(pipe)?;
        let writers: [&mut dyn Write; 2] = [&mut far, &mut writer];
        for (source, writer) in [socket.handle(), input.handle()].into_iter().zip(writers) {
            let mut set = set_of(&[source]);
            let task = Task::new();
            let mut wait = task.start(set.wait_async(None));
            let (request, event) = *PENDING.lock().unwrap();
            CANCELS.lock().unwrap().clear();
            assert_ne!(unsafe { SetEvent(event as _) }, 0);
            task.await_wake();
            assert!(task.poll(&mut wait).is_pending());
            assert_eq!(CANCELS.lock().unwrap().first(), Some(&request));
            writer.write_all(b"x")?;
            assert_eq!(task.finish(wait)?, Some(0));
        }
        Ok(())
    });
}
