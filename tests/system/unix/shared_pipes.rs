//! On Linux an `Input` or an `OutputPipe` has a description of its own.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use waitany::*;

use crate::support::*;

/// The reading and the writing end of a pipe, and of a named FIFO. All are blocking.
fn both_kinds() -> Result<[(File, File); 2]> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    let fifo = os::with_fifo(|path| {
        let _both = File::options().read(true).write(true).open(path)?;
        Result::Ok((File::open(path)?, File::create(path)?))
    });
    Ok([(reader.into(), writer.into()), fifo?])
}

#[test]
fn another_writer_goes_on_blocking() -> Result {
    let _watchdog = watchdog();
    for (mut reader, mut writer) in both_kinds()? {
        let output = OutputPipe::new(writer.try_clone()?)?;
        let filled = fill_pipe(&output);
        let read = || reader.read_exact(&mut vec![0; filled + (1 << 20)]);
        assert!(!fcntl_getfl(&writer)?.contains(OFlags::NONBLOCK));
        during(read, || writer.write_all(&[0; 1 << 20]))?;
    }
    Ok(())
}

#[test]
fn the_loser_of_a_race_between_two_inputs_does_not_block() -> Result {
    let _watchdog = watchdog();
    for (reader, mut writer) in both_kinds()? {
        let inputs = [Input::new(reader.try_clone()?)?, Input::new(reader.try_clone()?)?];
        let arrivals = AtomicUsize::new(0);
        let meet = || {
            let pair = arrivals.fetch_add(1, SeqCst) / 2;
            while arrivals.load(SeqCst) / 2 == pair {
                thread::yield_now();
            }
        };
        let race = |input: &Input, before: &mut dyn FnMut()| {
            let round = |_| {
                before();
                meet();
                let count = input.try_read(&mut [0]).unwrap_or(0);
                meet();
                count
            };
            (0..500).map(round).sum::<usize>()
        };
        let total = thread::scope(|scope| {
            let other = scope.spawn(|| race(&inputs[0], &mut || {}));
            race(&inputs[1], &mut || writer.write_all(b"x").unwrap()) + other.join().unwrap()
        });
        assert!(total == 500 && !fcntl_getfl(&reader)?.contains(OFlags::NONBLOCK));
    }
    Ok(())
}

#[test]
fn packet_mode_is_kept() -> Result {
    let _watchdog = watchdog();
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::DIRECT)?;
    let input = Input::new(reader)?;
    let output = OutputPipe::new(writer)?;
    assert_eq!((output.try_write(b"ab")?, output.try_write(b"c")?), (2, 1));
    assert_eq!([(); 2].map(|()| input.try_read(&mut [0; 9]).unwrap()), [2, 1]);
    Ok(())
}

#[test]
fn where_the_system_refuses_it_the_given_descriptor_serves() {
    alone(|| {
        let (reader, writer) = io::pipe()?;
        let ours = OwnedFd::from(writer.try_clone()?);
        let theirs = writer;
        // Root may open anything, so it has to become another user. Others take away their own right.
        rustix::fs::fchmod(&ours, rustix::fs::Mode::empty())?;
        unsafe { libc::seteuid(65534) };
        let input = Input::new(reader)?;
        let output = OutputPipe::new(ours)?;
        assert!(fcntl_getfl(&theirs)?.contains(OFlags::NONBLOCK));
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        assert_eq!(fill_pipe(&output), input.try_read(&mut vec![0; 1 << 20])?);
        Ok(())
    });
}

#[test]
fn with_no_free_descriptor_it_fails_and_changes_nothing() {
    alone(|| {
        let (reader, writer) = io::pipe()?;
        let for_input = reader.try_clone()?;
        let for_output = writer.try_clone()?;
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(3), ..limit })?;
        assert_os_error(OutputPipe::new(for_output), libc::EMFILE);
        assert_os_error(Input::new(for_input), libc::EMFILE);
        assert!(!fcntl_getfl(&writer)?.contains(OFlags::NONBLOCK));
        Ok(())
    });
}

fn assert_has_its_own_description() -> Result {
    for (reader, writer) in both_kinds()? {
        os::redirect(0, reader);
        let output = OutputPipe::new(writer.try_clone()?)?;
        output.try_write(b"x")?;
        assert_eq!(Input::stdin()?.try_read(&mut [0; 9])?, 1);
        assert!(!fcntl_getfl(&writer)?.contains(OFlags::NONBLOCK));
    }
    Ok(())
}

#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn it_works_in_a_sandbox_that_allows_only_openat() {
    alone(|| {
        super::seccomp::kill_on(&[libc::SYS_open]);
        assert_has_its_own_description()
    });
}

#[test]
fn it_works_on_a_thread_with_descriptors_of_its_own() {
    alone(|| {
        let own_table = thread::spawn(|| {
            assert_eq!(unsafe { libc::unshare(libc::CLONE_FILES) }, 0);
            assert_has_its_own_description()
        });
        own_table.join().unwrap()
    });
}
