//! What Windows does with pipes and Wine does not: it runs the calls on a synchronous handle one at
//! a time, and a read of no bytes leaves an empty message where it is.

use std::io::{self, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use waitany::*;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_OVERLAPPED, PIPE_ACCESS_OUTBOUND};
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Pipes::{PIPE_READMODE_MESSAGE, PIPE_TYPE_BYTE, PIPE_TYPE_MESSAGE};

use super::imports::intercept;
use super::pipes::named_pipe;
use crate::support::*;

/// While this is above 0, Windows would make every other call on the pipe wait.
static PENDING_READS: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);

fn count_calls() {
    intercept!(ReadFile(a: usize, b: usize, c: u32, d: usize, e: usize) -> i32, |real| {
        CALLS.fetch_add(1, SeqCst);
        PENDING_READS.fetch_add(1, SeqCst);
        let result = real(a, b, c, d, e);
        PENDING_READS.fetch_sub(1, SeqCst);
        result
    });
    intercept!(PeekNamedPipe(a: usize, b: usize, c: u32, d: usize, e: usize, f: usize) -> i32, |real| {
        CALLS.fetch_add(1, SeqCst);
        real(a, b, c, d, e, f)
    });
}

fn is_free_between_waits(input: &Input, mut writer: impl Write + Send) -> Result {
    let assert_free = || {
        std::thread::sleep(ms(20));
        assert_eq!(PENDING_READS.load(SeqCst), 0, "a child or a clone would hang now");
    };
    for neighbours in [1, 100] {
        let events = auto_events(neighbours);
        let task = Task::new();
        let mut set = set_of(&[&[input.handle()], &handles(&events)[..]].concat());
        assert_free();
        assert_eq!((set.wait(ZERO)?, set.wait(ms(10))?), (None, None));
        assert_free();
        assert_eq!(during(|| events[0].set(), || set.wait(None))?, Some(1));
        assert_free();
        assert_eq!(during(|| writer.write_all(b"x"), || set.wait(None))?, Some(0));
        assert_eq!(input.try_read(&mut [0; 4])?, 1);
        assert_free();

        let pending = task.start(set.wait_async(None));
        eventually("our read is pending", || PENDING_READS.load(SeqCst) == 1);
        drop(pending);
        assert_free();
        assert_eq!(block_on(set.wait_async(ms(10)))?, None);
        assert_free();
        assert!(set.poll_wait(&mut task.context()).is_pending());
        events[0].set()?;
        assert_eq!(task.finish(std::future::poll_fn(|cx| set.poll_wait(cx)))?, 1);
        assert_free();

        // What comes between waits is still seen.
        writer.write_all(b"x")?;
        assert_eq!((set.wait(ZERO)?, input.try_read(&mut [0; 4])?), (Some(0), 1));
    }
    Ok(())
}

#[test]
fn no_read_of_ours_is_pending_on_a_shared_pipe_unless_a_wait_is() {
    alone(|| {
        count_calls();
        let (reader, writer) = io::pipe()?;
        assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, reader.as_raw_handle()) }, 0);
        is_free_between_waits(&Input::stdin()?, writer)?;

        let (duplex, writer) = named_pipe("duplex", PIPE_ACCESS_OUTBOUND, PIPE_TYPE_BYTE)?;
        is_free_between_waits(&Input::new(duplex)?, writer)?;

        let (inherited, writer) = io::pipe()?;
        let flag = HANDLE_FLAG_INHERIT;
        assert_ne!(unsafe { SetHandleInformation(inherited.as_raw_handle(), flag, flag) }, 0);
        is_free_between_waits(&Input::new(inherited)?, writer)?;

        let (cloned, writer) = io::pipe()?;
        is_free_between_waits(&Input::new(cloned.try_clone()?)?, writer)
    });
}

#[test]
fn a_wait_for_a_shared_pipe_peeks_once_before_it_sleeps() {
    alone(|| {
        count_calls();
        let (reader, _writer) = io::pipe()?;
        let input = Input::new(reader.try_clone()?)?;
        CALLS.store(0, SeqCst);
        let _wait = Task::new().start(input.wait_async(None));
        eventually("our read is pending", || PENDING_READS.load(SeqCst) == 1);
        assert!(CALLS.load(SeqCst) <= 2, "the peek and that read");
        Ok(())
    });
}

#[test]
fn a_pipe_that_has_data_costs_a_peek_for_a_wait_and_a_peek_and_a_read_for_a_read() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        let mut input = Input::new(reader)?;
        writer.write_all(b"abc")?;
        count_calls();
        assert_eq!((input.wait(None)?, input.try_read(&mut [0])?), (true, 1));
        assert!(CALLS.swap(0, SeqCst) <= 3);
        assert!(io::Read::read(&mut input, &mut [0])? == 1 && CALLS.load(SeqCst) <= 2);
        Ok(())
    });
}

#[test]
fn a_busy_entry_does_not_starve_a_shared_pipe() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let busy = Event::new()?;
    let input = Input::new(reader.try_clone()?)?;
    let mut set = set_of(&[busy.handle(), input.handle()]);
    busy.set()?;
    for _ in 0..50 {
        assert_eq!(set.wait(None)?, Some(0));
        writer.write_all(b"x")?;
        assert_eq!((set.wait(None)?, input.try_read(&mut [0])?), (Some(1), 1));
    }
    Ok(())
}

#[test]
fn a_timeout_on_private_pipes_restarts_no_read() {
    alone(|| {
        count_calls();
        let open =
            |_| io::pipe().map(|(reader, writer)| (Input::new(reader).unwrap(), writer)).unwrap();
        let (inputs, mut writers): (Vec<_>, Vec<_>) = (0..100).map(open).unzip();
        for size in [10, 100] {
            let mut set = set_of(&inputs[..size]);
            eventually("all reads are pending", || PENDING_READS.load(SeqCst) == size);
            CALLS.store(0, SeqCst);
            assert_eq!((set.wait(ms(100))?, block_on(set.wait_async(ms(100)))?), (None, None));
            assert_eq!(CALLS.load(SeqCst), 0);
            writers[size - 1].write_all(b"x")?;
            assert_eq!(
                (set.wait(ZERO)?, inputs[size - 1].try_read(&mut [0])?),
                (Some(size - 1), 1)
            );
        }
        Ok(())
    });
}

#[test]
fn an_empty_message_that_stays_queued_spins_no_wait() {
    static IS_QUEUED: AtomicBool = AtomicBool::new(false);
    alone(|| {
        intercept!(ReadFile(a: usize, b: usize, length: u32, count: *mut u32, request: usize) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            // Only a read that asks for a byte removes it.
            match IS_QUEUED.fetch_and(length == 0, SeqCst) {
                true => 1,
                false => real(a, b, length, count, request),
            }
        });
        for flags in [0, FILE_FLAG_OVERLAPPED] {
            let mode = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
            let (server, mut client) = named_pipe(&format!("stuck-{flags}"), flags, mode)?;
            let input = Input::new(server)?;
            for wait in EVERY_WAY {
                IS_QUEUED.store(true, SeqCst);
                CALLS.store(0, SeqCst);
                assert!(!wait(input.handle(), ms(200).into())?);
                assert!(CALLS.load(SeqCst) < 20, "{CALLS:?} reads");
            }
            assert!(during(|| client.write_all(b"ab"), || input.wait(None))?);
            let mut bytes = [0; 2];
            io::Read::read_exact(&mut &input, &mut bytes)?;
            assert_eq!(&bytes, b"ab");
        }
        Ok(())
    });
}

#[test]
fn a_run_of_empty_messages_loses_no_byte() -> Result {
    let _watchdog = watchdog();
    for flags in [0, FILE_FLAG_OVERLAPPED] {
        let mode = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
        let (server, mut client) = named_pipe(&format!("empties-{flags}"), flags, mode)?;
        let mut input = Input::new(server)?;
        for empties in 0..10 {
            let write = || {
                for _ in 0..empties {
                    assert_eq!(client.write(b"")?, 0);
                    std::thread::sleep(ms(3));
                }
                client.write_all(b"abc")
            };
            let mut bytes = [0; 3];
            during(write, || io::Read::read_exact(&mut input, &mut bytes))?;
            assert_eq!(&bytes, b"abc");
        }
    }
    Ok(())
}

#[test]
fn an_overlapped_pipe_is_read_at_offset_zero() {
    alone(|| {
        intercept!(ReadFile(a: usize, b: usize, c: u32, d: usize, request: *const OVERLAPPED) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            assert_eq!(unsafe { (*request).Anonymous.Anonymous.Offset }, 0);
            real(a, b, c, d, request)
        });
        let (server, mut client): (OwnedHandle, _) =
            named_pipe("offsets", FILE_FLAG_OVERLAPPED, PIPE_TYPE_BYTE)?;
        client.write_all(b"abc")?;
        let input = Input::new(server)?;
        assert_eq!([(); 3].map(|()| input.try_read(&mut [0]).unwrap()), [1; 3]);
        assert!((1..=3).contains(&CALLS.load(SeqCst)), "{CALLS:?} calls");
        Ok(())
    });
}
