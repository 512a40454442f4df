//! Calls that the kernel refuses.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use waitany::*;

use crate::support::*;

fn limit_descriptors(limit: u64) -> Result {
    Ok(setrlimit(Resource::Nofile, Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) })?)
}

#[test]
fn ten_thousand_events_and_semaphores_need_no_descriptor() {
    alone(|| {
        limit_descriptors(1024)?;
        let before = os::handle_count();
        let mut set = WaitSet::new()?;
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
        let semaphore = Semaphore::new(0, 9)?;
        let timer = Timer::after(GENEROUS)?;
        let (reader, _writer) = io::pipe()?;
        let mut set = WaitSet::new()?;
        let mut child = child(&["sleep"]).spawn()?;
        set.insert(0, &semaphore)?;
        let list = [semaphore.handle(), timer.handle(), reader.as_fd().into()];
        limit_descriptors(64)?;
        let mut hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();

        assert!(Timer::after(ms(1))?.wait(None)?, "a timer needs no descriptor");
        assert_os_error(Signals::shutdown(), libc::EMFILE);
        assert_os_error(Input::stdin(), libc::EMFILE);
        assert_os_error(Process::from_child(&mut child), libc::EMFILE);
        assert_os_error(wait_for_handles(&list, None), libc::EMFILE);
        // Each of these needs two, so it fails at each step in turn. A kqueue needs only one.
        for _ in 0..if cfg!(target_os = "linux") { 2 } else { 1 } {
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
fn ten_thousand_timers_need_no_descriptor() {
    alone(|| {
        limit_descriptors(1024)?;
        let before = (os::handle_count(), os::thread_count());
        let timers: Vec<_> = (0..10_000).map(|_| Timer::after(ms(999_999)).unwrap()).collect();
        let mut set = set_of(&timers);
        timers[9999].set(ms(5))?;
        assert!(set.wait(None)? == Some(9999) && Timer::after(ms(5))?.wait(None)?);
        assert_eq!((os::handle_count(), os::thread_count()), before);
        Ok(())
    });
}

#[test]
fn ten_thousand_catchers_share_one_notifier() {
    alone_with(os::private_console, || {
        limit_descriptors(1024)?;
        let first = catch_interrupts()?;
        let before = (os::handle_count(), os::thread_count());
        let catchers: Vec<_> = (0..10_000).map(|_| Signals::shutdown().unwrap()).collect();
        assert_eq!((os::handle_count(), os::thread_count()), before);
        os::interrupt_self();
        assert!(first.wait(None)? && catchers.iter().all(|catcher| catcher.take().is_some()));
        Ok(())
    });
}

#[test]
fn two_thousand_async_waits_for_a_foreign_descriptor_need_no_descriptor_each() {
    alone(|| {
        limit_descriptors(1024)?;
        let (reader, mut writer) = io::pipe()?;
        let task = Task::new();
        let start = |_| task.start(wait_for_handles_async(&[reader.as_fd().into()], None));
        let waits: Vec<_> = (0..2000).map(start).collect();
        writer.write_all(b"x")?;
        waits.iter().for_each(|_| task.await_wake());
        assert!(waits.into_iter().all(|wait| block_on(wait).unwrap().is_some()));
        Ok(())
    });
}

#[test]
fn a_socket_outlasts_running_out_of_descriptors() {
    alone(|| {
        let (near, mut far) = tcp_pair()?;
        limit_descriptors(64)?;
        let hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        let socket = Socket::new(near)?;
        assert_os_error(block_on(socket.wait_async(None)), libc::EMFILE);
        let mut set = set_of(&[Event::new()?]);
        assert_os_error(set.insert(1, &socket).and_then(|()| set.wait(None)), libc::EMFILE);
        drop(hoard);
        far.write_all(b"x")?;
        assert_signaled(socket.handle());
        Ok(())
    });
}
