//! Any descriptor as a handle.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::fcntl_getfl;
use rustix::io::{FdFlags, fcntl_getfd};
use waitany::*;

use crate::support::*;

fn in_set(handle: Handle<'_>) -> Result<WaitSet<()>> {
    let mut set = WaitSet::new()?;
    set.insert((), &handle).map(|()| set)
}

/// Each way to wait, with and without an event beside the handle.
pub const WAYS: [fn(Handle<'_>, Timeout) -> Result<bool>; 6] = [
    |handle, timeout| Ok(wait_for_handles(&[handle], timeout)?.is_some()),
    |handle, timeout| Ok(wait_for_handles(&[Event::new()?.handle(), handle], timeout)?.is_some()),
    |handle, timeout| Ok(block_on(wait_for_handles_async(&[handle], timeout))?.is_some()),
    |handle, timeout| {
        Ok(block_on(wait_for_handles_async(&[Event::new()?.handle(), handle], timeout))?.is_some())
    },
    |handle, timeout| Ok(in_set(handle)?.wait(timeout)?.is_some()),
    |handle, timeout| Ok(block_on(in_set(handle)?.wait_async(timeout))?.is_some()),
];

#[test]
fn data_hang_up_and_error_are_signals() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        let (mut near, mut far) = UnixStream::pair()?;
        assert!(!wait(near.as_fd().into(), ms(2).into())?);
        assert!(during(|| far.write_all(b"x"), || wait(near.as_fd().into(), Timeout::INFINITE))?);
        near.read_exact(&mut [0])?;

        // A pipe's reader sees a hang-up, and its writer an error.
        for keep in 0..2 {
            let (reader, writer) = io::pipe()?;
            let mut ends: Vec<OwnedFd> = vec![reader.into(), writer.into()];
            let kept = ends.remove(keep);
            assert!(!wait(kept.handle(), ZERO)?);
            let close = move || {
                drop(ends);
                Ok(())
            };
            assert!(during(close, || wait(kept.handle(), Timeout::INFINITE))?);
        }
    }
    Ok(())
}

#[test]
fn files_and_dev_null_are_always_signaled() -> Result {
    let _watchdog = watchdog();
    for file in [File::open(std::env::current_exe()?)?, File::open("/dev/null")?] {
        for wait in WAYS {
            assert!(wait(file.as_fd().into(), Timeout::INFINITE)?);
        }
        let mut set = in_set(file.as_fd().into())?;
        assert!(set.wait(None)?.is_some() && set.wait(None)?.is_some() && set.remove(&())?);
        assert_eq!(set.wait(ms(1))?, None);
    }
    Ok(())
}

#[test]
fn one_descriptor_may_be_in_several_waits_and_sets() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let handle = Handle::from(reader.as_fd());
    let tasks = [(); 4].map(|()| Task::new());
    let mut one = in_set(handle)?;
    let mut other = in_set(handle)?;
    let waits = [0, 1].map(|task| tasks[task].start(wait_for_handles_async(&[handle; 2], None)));
    let set_waits = [tasks[2].start(one.wait_async(None)), tasks[3].start(other.wait_async(None))];
    drop((in_set(handle)?, Task::new().start(wait_for_handles_async(&[handle], None))));
    writer.write_all(b"x")?;
    assert!(tasks.iter().zip(waits).all(|(task, wait)| task.finish(wait).unwrap().is_some()));
    assert!(
        tasks[2..].iter().zip(set_waits).all(|(task, wait)| task.finish(wait).unwrap().is_some())
    );
    Ok(())
}

#[test]
fn a_removed_descriptor_never_comes_although_it_stays_open() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let event = Event::new()?;
    let mut set = in_set(reader.as_fd().into())?;
    set.remove(&())?;
    set.insert((), &Timer::after(ms(999_999))?)?;
    writer.write_all(b"x")?;
    assert_eq!(set.wait(ms(2))?, None);
    set.remove(&())?;
    set.insert((), &event)?;
    assert!(during(|| event.set(), || set.wait(None))?.is_some());
    Ok(())
}

#[test]
fn hundreds_of_descriptors_ready_in_time_all_beat_their_timeout() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        let gate = Timer::after(ms(999_999))?;
        let task = Task::new();
        let deadline = std::time::Instant::now() + ms(1500);
        let start = |_| task.start(wait_for_handles_async(&[reader.as_fd().into()], deadline));
        let waits: Vec<_> = (0..600).map(start).collect();
        // A slow waker holds the background thread while the data comes and the deadline passes.
        let (entered, has_entered) = std::sync::mpsc::channel();
        let mut slow = Task::new();
        slow.waker = waker_fn(move || {
            entered.send(()).unwrap();
            std::thread::sleep(ms(1600));
        });
        let _holder = slow.start(gate.wait_async(None));
        gate.set(ZERO)?;
        has_entered.recv().unwrap();
        writer.write_all(b"x")?;
        waits.iter().for_each(|_| task.await_wake());
        assert!(waits.into_iter().all(|wait| block_on(wait).unwrap().is_some()));
        Ok(())
    });
}

#[test]
fn a_closed_descriptor_gives_ebadf_and_takes_nothing() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let due = Timer::after(ms(0))?;
    event.set()?;
    for number in [1_000_000_000, -2] {
        let closed = Handle::from(unsafe { BorrowedFd::borrow_raw(number) });
        for wait in WAYS {
            assert_os_error(wait(closed, Timeout::INFINITE), libc::EBADF);
        }
        let idle = Timer::after(ms(999_999))?;
        assert_os_error(
            wait_for_all_handles(&[event.handle(), idle.handle(), closed], None),
            libc::EBADF,
        );
        assert_os_error(wait_for_handles(&[closed, event.handle()], None), libc::EBADF);
        assert!(wait_for_handles(&[due.handle(), closed], None)?.unwrap().is(&due));
    }
    assert!(event.wait(ZERO)?);
    Ok(())
}

#[test]
fn the_callers_flags_stay_and_ours_are_close_on_exec() {
    alone(|| {
        let open = || -> HashSet<i32> {
            (0..1024).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0).collect()
        };
        let (reader, _writer) = io::pipe()?;
        rustix::io::fcntl_setfd(&reader, FdFlags::empty())?;
        let before = open();
        let flags = fcntl_getfl(&reader)?;

        let input = Input::new(reader.try_clone()?)?;
        let timer = Timer::after(GENEROUS)?;
        let _others = (catch_interrupts()?, Process::open(std::process::id())?, Input::stdin()?);
        let list = [reader.as_fd().into(), input.handle(), timer.handle()];
        let _wait = Task::new().start(wait_for_handles_async(&list, None));
        let mut set = set_of(&list);
        assert_eq!(set.wait(ms(1))?, None);
        assert!(!WAYS[1](list[0], ms(1).into())? && input.try_read(&mut [0]).is_err());

        let ours: Vec<i32> = open().difference(&before).copied().collect();
        assert!(ours.len() >= 10, "{ours:?}");
        assert!(
            ours.iter().all(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == libc::FD_CLOEXEC)
        );
        assert_eq!((fcntl_getfl(&reader)?, fcntl_getfd(&reader)?), (flags, FdFlags::empty()));
        Ok(())
    });
}

#[test]
fn inputs_are_told_apart() -> Result {
    assert_eq!(Input::new(UnixStream::pair()?.0)?.kind(), InputKind::Pipe);
    assert_eq!(Input::new(File::open("/dev/zero")?)?.try_read(&mut [1; 4])?, 4);
    assert_error(Input::new(File::open("/")?), ErrorKind::Unsupported, &["directory"]);
    #[cfg(not(target_os = "macos"))]
    {
        use rustix::fs::{Mode, OFlags, open};
        // On musl, std would drop this flag.
        let path_only = open("/dev/null", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        assert_error(Input::new(path_only), ErrorKind::PermissionDenied, &["reading"]);
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_not_at_its_end_before_its_first_writer() -> Result {
    use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};

    let _watchdog = watchdog();
    let path = std::env::temp_dir().join(format!("waitany-fifo-{}", std::process::id()));
    mkfifoat(CWD, &path, Mode::RWXU)?;
    let reader = open(&path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let input = Input::new(reader)?;
    let mut bytes = [0; 8];
    assert_not_signaled(input.handle());
    assert_error(input.try_read(&mut bytes), ErrorKind::WouldBlock, &[]);

    std::fs::write(&path, "abc")?;
    std::fs::remove_file(path)?;
    let mut text = String::new();
    (&input).read_to_string(&mut text)?;
    assert_eq!(text, "abc");
    Ok(())
}

#[test]
fn a_missing_stdin_is_at_its_end() {
    alone(|| {
        assert_eq!(unsafe { libc::close(0) }, 0);
        let stdin = Input::stdin()?;
        let again = Input::stdin()?;
        for stdin in [stdin, again] {
            assert_eq!(
                (stdin.kind(), stdin.wait(None)?, stdin.try_read(&mut [0])?),
                (InputKind::Null, true, 0)
            );
        }
        Ok(())
    });
}

#[test]
fn descriptor_zero_is_a_handle_like_any_other() {
    // A test that runs alone has /dev/null there.
    alone(|| {
        assert!(WAYS.iter().all(|wait| wait(io::stdin().as_fd().into(), ZERO).unwrap()));
        Ok(())
    });
}

#[test]
fn a_descriptor_that_was_drained_after_the_wake_ends_no_async_wait() -> Result {
    let _watchdog = watchdog();
    let (mut reader, mut writer) = io::pipe()?;
    let task = Task::new();
    let same = reader.try_clone()?;
    let wait = task.start(wait_for_handles_async(&[same.as_fd().into()], None));
    writer.write_all(b"x")?;
    task.await_wake();
    reader.read_exact(&mut [0])?;
    let wait = task.start(wait);
    writer.write_all(b"x")?;
    assert!(task.finish(wait)?.is_some());
    Ok(())
}

#[test]
fn a_descriptor_that_is_closed_under_a_forgotten_wait_fails_no_other() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        let task = Task::new();
        let bystander = task.start(wait_for_handles_async(&[reader.as_fd().into()], None));
        for is_used_again in [false, true] {
            let (doomed, _silent) = io::pipe()?;
            std::mem::forget(
                Task::new().start(wait_for_handles_async(&[doomed.as_fd().into()], None)),
            );
            drop(doomed);
            if is_used_again {
                let (heir, mut writer) = io::pipe()?;
                assert!(during(
                    || writer.write_all(b"x"),
                    || WAYS[2](heir.as_fd().into(), Timeout::INFINITE)
                )?);
            }
            // This makes the background thread read its list again.
            assert!(!block_on(Event::new()?.wait_async(ms(20)))?);
        }
        assert!(!task.is_woken_within(ms(0)));
        writer.write_all(b"x")?;
        assert!(task.finish(bystander)?.is_some());
        Ok(())
    });
}

#[test]
fn descriptors_above_1024_work() {
    alone(|| {
        os::allow_many_handles();
        let (reader, mut writer) = io::pipe()?;
        let high = rustix::io::fcntl_dupfd_cloexec(&reader, 3000)?;
        assert!(WAYS.iter().all(|wait| !wait(high.handle(), ms(2).into()).unwrap()));
        writer.write_all(b"x")?;
        assert!(WAYS.iter().all(|wait| wait(high.handle(), Timeout::INFINITE).unwrap()));
        Ok(())
    });
}

#[test]
fn unix_sockets_are_sockets_and_other_descriptors_are_not() -> Result {
    let _watchdog = watchdog();
    let (near, mut far) = UnixStream::pair()?;
    let socket = Socket::new(near)?;
    assert_not_signaled(socket.handle());
    far.write_all(b"x")?;
    assert_signaled(socket.handle());
    assert_signaled(socket.writable());

    let (reader, _writer) = io::pipe()?;
    let flags = fcntl_getfl(&reader)?;
    assert_error(Socket::new(reader.try_clone()?), ErrorKind::InvalidInput, &["not a socket"]);
    assert_eq!(fcntl_getfl(&reader)?, flags);
    Ok(())
}

#[test]
fn an_output_pipe_takes_a_fifo_and_stays_broken_although_a_new_reader_comes() {
    use std::os::unix::fs::OpenOptionsExt;
    alone(|| {
        os::with_fifo(|path| {
            let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
            let mut reader = open()?;
            let mut output = OutputPipe::new(File::create(path)?)?;
            assert_eq!((output.write(b"abc")?, reader.read(&mut [0; 9])?), (3, 3));
            drop(reader);
            assert_error(output.write(b"x"), ErrorKind::BrokenPipe, &[]);
            let _reader = open()?;
            assert_error(output.clone().write(b"x"), ErrorKind::BrokenPipe, &[]);
            assert_signaled(output.handle());
            Ok(())
        })
    });
}

#[test]
fn a_short_write_is_never_split_although_others_use_the_pipe() -> Result {
    let _watchdog = watchdog();
    const SHORT: usize = if rustix::pipe::PIPE_BUF < 4000 { 500 } else { 4000 };
    let (mut reader, writer) = io::pipe()?;
    let mut rival = writer.try_clone()?;
    let output = OutputPipe::new(writer)?;
    rustix::io::ioctl_fionbio(&rival, true)?;
    let end = std::time::Instant::now() + ms(2000);
    let is_time = || std::time::Instant::now() < end;
    std::thread::scope(|scope| {
        // It keeps the pipe nearly full, with free space that is no multiple of a write.
        scope.spawn(|| {
            while is_time() {
                let _ = rival.write(&[0; SHORT]);
                reader.read_exact(&mut [0; SHORT]).unwrap();
            }
        });
        while is_time() {
            match output.try_write(&[0; SHORT]) {
                Ok(count) => assert_eq!(count, SHORT),
                refused => assert_error(refused, ErrorKind::WouldBlock, &[]),
            }
        }
    });
    Ok(())
}

#[test]
fn standard_output_keeps_its_flags() {
    alone(|| {
        let flags = fcntl_getfl(io::stdout())?;
        OutputPipe::stdout()?.write_all(b"x")?;
        assert_eq!(fcntl_getfl(io::stdout())?, flags);
        Ok(())
    });
}

#[test]
fn an_output_pipe_refuses_a_socket_and_leaves_it_blocking() -> Result {
    let (near, _far) = UnixStream::pair()?;
    let refused = OutputPipe::new(near.try_clone()?);
    assert_error(refused, ErrorKind::Unsupported, &["not a pipe"]);
    assert!(!fcntl_getfl(&near)?.contains(rustix::fs::OFlags::NONBLOCK));
    Ok(())
}

#[test]
fn our_own_descriptors_never_take_the_number_of_a_closed_standard_stream() {
    alone(|| {
        let (reader, _writer) = io::pipe()?;
        let mut child = child(&["await-stdin"]);
        let mut child = child.stdin(std::process::Stdio::piped()).spawn()?;
        let (near, _far) = tcp_pair()?;
        let stderr = rustix::io::dup(io::stderr())?;
        (0..3).for_each(|number| assert_eq!(unsafe { libc::close(number) }, 0));

        let signals = Signals::shutdown()?;
        let process = Process::from_child(&mut child)?;
        let input = Input::new(reader)?;
        let socket = Socket::new(near)?;
        let event = Event::new()?;
        let all =
            [signals.handle(), process.handle(), input.handle(), socket.handle(), event.handle()];
        let mut set = set_of(&all);
        assert_eq!((set.wait(ms(2))?, block_on(set.wait_async(ms(2)))?), (None, None));
        assert!(wait_for_handles(&all, ms(2))?.is_none());
        let is_open = [0, 1, 2].map(|number| unsafe { libc::fcntl(number, libc::F_GETFD) } >= 0);
        let kind = Input::stdin()?.kind();

        assert_eq!(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&stderr), 2) }, 2);
        assert_eq!((is_open, kind), ([false; 3], InputKind::Null));
        child.wait().map(drop)
    });
}
