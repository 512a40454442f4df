//! Calls that the kernel refuses.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::thread;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use waitany::*;

use super::seccomp;
use crate::support::*;

fn limit_descriptors(limit: u64) -> Result {
    Ok(setrlimit(Resource::Nofile, Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) })?)
}

#[test]
fn ten_thousand_events_and_semaphores_need_no_descriptor() {
    alone(|| {
        limit_descriptors(1024)?;
        let (before, mut set) = (os::handle_count(), WaitSet::new()?);
        let events = auto_events(10_000);
        for (key, event) in events.iter().enumerate() {
            set.insert(key, event)?;
            set.insert(key + 10_000, &Semaphore::new(0, 1)?)?;
        }
        assert_eq!(during(|| events[9999].set(), || set.wait(None))?, Some(9999));
        assert_eq!(os::handle_count(), before);
        Ok(())
    });
}

#[test]
fn running_out_of_descriptors_loses_nothing() {
    alone(|| {
        let (semaphore, timer, (reader, _writer)) =
            (Semaphore::new(0, 9)?, Timer::after(GENEROUS)?, io::pipe()?);
        let (mut set, mut child) = (WaitSet::new()?, child(&["sleep"]).spawn()?);
        set.insert(0, &semaphore)?;
        let list = [semaphore.handle(), timer.handle(), reader.as_fd().into()];
        limit_descriptors(64)?;
        let mut hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();

        assert!(Timer::after(ms(1))?.wait(None)?, "a timer needs no descriptor");
        assert_os_error(CtrlC::new(), libc::EMFILE);
        assert_os_error(Input::stdin(), libc::EMFILE);
        assert_os_error(Process::from_child(&mut child), libc::EMFILE);
        assert_os_error(wait_for_handles(&list, None), libc::EMFILE);
        // Each of these needs two, so it fails at each step in turn. On `select`, an insert needs one.
        for _ in 0..if cfg!(waitany_posix) { 1 } else { 2 } {
            assert_os_error(block_on(wait_for_handles_async(&list, None)), libc::EMFILE);
            assert_os_error(set.insert(1, &list[2]), libc::EMFILE);
            semaphore.release(2)?;
            assert_eq!((set.len(), set.wait(None)?, drain(&semaphore)), (1, Some(0), 1));
            hoard.pop();
        }
        drop(hoard);
        set.insert(1, &timer)?;
        timer.set(ms(5))?;
        assert_eq!(block_on(set.wait_async(None))?, Some(1));
        child.kill()?;
        child.wait().map(drop)
    });
}

#[test]
fn a_refused_thread_fails_the_wait_and_loses_nothing() {
    alone(|| {
        let (event, timer, mut set) =
            (Event::auto_reset()?, Timer::after(GENEROUS)?, WaitSet::new()?);
        set.insert(0, &timer)?;
        let handles = os::handle_count();
        thread::scope(|scope| {
            scope.spawn(|| {
                seccomp::refuse(&[libc::SYS_clone, libc::SYS_clone3], libc::EAGAIN);
                assert_os_error(block_on(event.wait_async(GENEROUS)), libc::EAGAIN);
                assert_os_error(block_on(set.wait_async(None)), libc::EAGAIN);
            });
        });
        assert_eq!(os::handle_count(), handles);
        event.set()?;
        timer.set(ms(5))?;
        assert!(event.wait(ZERO)? && block_on(set.wait_async(None))?.is_some());
        Ok(())
    });
}

#[test]
fn an_old_kernel_is_named_as_the_cause() {
    alone(|| {
        let mut child = child(&[]).spawn()?;
        child.wait()?;
        seccomp::refuse(&[libc::SYS_pidfd_open], libc::ENOSYS);
        assert_error(Process::open(std::process::id()), ErrorKind::Unsupported, &["Linux 5.3"]);
        assert_error(Process::from_child(&mut child), ErrorKind::Unsupported, &["Linux 5.3"]);
        Ok(())
    });
}

#[test]
fn a_child_whose_status_cannot_be_read_is_not_called_exited() {
    alone(|| {
        let mut child = child(&["sleep"]).spawn()?;
        thread::scope(|scope| {
            scope.spawn(|| {
                seccomp::refuse(&[libc::SYS_wait4, libc::SYS_waitid], libc::EPERM);
                assert_os_error(Process::from_child(&mut child), libc::EPERM);
            });
        });
        child.kill()?;
        child.wait().map(drop)
    });
}
