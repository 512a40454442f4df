//! Calls that seccomp makes Linux refuse.

use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::thread;

use waitany::*;

use super::seccomp;
use crate::support::*;

#[test]
fn a_refused_thread_fails_the_wait_and_loses_nothing() {
    alone(|| {
        let event = Event::auto_reset()?;
        let timer = Timer::after(GENEROUS)?;
        let mut set = WaitSet::new()?;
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
fn a_failure_of_the_background_thread_ends_its_waits_and_the_next_starts_afresh() {
    alone(|| {
        let (reader, mut writer) = std::io::pipe()?;
        let timer = Timer::after(ms(999_999))?;
        let input = Input::new(reader)?;
        let event = Event::new()?;
        let gate = Timer::after(GENEROUS)?;
        let tasks = [(); 5].map(|()| Task::new());
        let list = [input.handle(), timer.handle()];
        let [mut pending, mut abandoned, mut resting] = [(); 3].map(|()| set_of(&list));
        drop(tasks[0].start(resting.wait_async(None)));
        let waits = [
            tasks[0].start(input.wait_async(None)),
            tasks[1].start(timer.wait_async(None)),
            tasks[2].start(event.wait_async(ms(999_999))),
        ];
        let set_wait = tasks[3].start(pending.wait_async(None));
        let abandoned_wait = tasks[4].start(abandoned.wait_async(None));
        let handles = os::handle_count();

        // This waker runs on the background thread.
        let mut saboteur = Task::new();
        saboteur.waker = waker_fn(|| seccomp::refuse(seccomp::SLEEPS, libc::ENOMEM));
        let _gate = saboteur.start(gate.wait_async(None));
        gate.set(ZERO)?;
        tasks[4].await_wake();
        drop(abandoned_wait);
        let its_own = if cfg!(waitany_posix) { 1 } else { 2 };
        eventually("its descriptors are closed", || os::handle_count() == handles - its_own);

        // The old waits must not disturb a new one that has their place.
        let fresh = Timer::after(ms(999_999))?;
        let task = Task::new();
        let fresh_wait = task.start(fresh.wait_async(None));
        timer.set(ms(888_888))?;
        for (task, wait) in tasks.iter().zip(waits) {
            assert_os_error(task.finish(wait), libc::ENOMEM);
        }
        assert_os_error(tasks[3].finish(set_wait), libc::ENOMEM);
        fresh.set(ZERO)?;
        assert!(task.finish(fresh_wait)?);
        let sets = [&mut pending, &mut abandoned, &mut resting].map(|set| (set, Task::new()));
        let waits = sets.map(|(set, task)| (task.start(set.wait_async(None)), task));
        writer.write_all(b"x")?;
        assert!(waits.into_iter().all(|(wait, task)| task.finish(wait).unwrap() == Some(0)));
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
        assert!(Process::from_child(&mut child)?.wait(ZERO)?);
        Ok(())
    });
}

#[test]
fn without_pidfd_open_a_child_is_followed_by_one_thread_that_neither_polls_nor_reaps() {
    alone(|| {
        let threads = os::thread_count();
        for (refusal, cause) in [(libc::ENOSYS, "os error 38"), (libc::EPERM, "os error 1)")] {
            seccomp::refuse(&[libc::SYS_pidfd_open], refusal);
            assert_error(Process::open(1), ErrorKind::Unsupported, &["pidfd_open", cause]);
            assert_error(Process::open(0x7FFF_FFF0), ErrorKind::NotFound, &[]);
            for wait in EVERY_WAY {
                let mut child = child(&["sleep"]).spawn()?;
                let followed = Process::from_child(&mut child)?;
                let opened = Process::open(child.id())?;
                let sleeps =
                    || super::idle_cost::status_of("waitany-child", "voluntary_ctxt_switches");
                assert!(!wait(followed.handle(), ms(200).into())?);
                let before = sleeps();
                assert!(!wait(opened.handle(), ms(100).into())?);
                assert_eq!((before.len(), &before), (1, &sleeps()));

                assert!(during(|| child.kill(), || wait(followed.handle(), Timeout::INFINITE))?);
                assert_signaled(opened.handle());
                assert!(Process::open(child.id())?.wait(ZERO)?);
                assert_eq!(child.wait()?.signal(), Some(libc::SIGKILL));
                eventually("its thread has ended", || sleeps().is_empty());
            }
            // A check does not depend on the thread, which is still on its way.
            for wait in EVERY_WAY.repeat(10) {
                let mut child = child(&["sleep"]).spawn()?;
                let followed = Process::from_child(&mut child)?;
                child.kill().and_then(|()| child.wait())?;
                assert!(wait(followed.handle(), ZERO)?);
            }
            eventually("the threads have ended", || os::thread_count() == threads);
        }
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

#[test]
#[cfg(all(waitany_posix, target_arch = "x86_64"))]
fn what_the_kqueue_refuses_goes_to_select_and_nothing_to_a_call_that_only_linux_has() {
    alone_with(os::private_console, || {
        seccomp::refuse(&[libc::SYS_ppoll, libc::SYS_timerfd_create], libc::ENOSYS);
        // The stand-in gets to add nothing but its own wake, which is edge-triggered.
        seccomp::intercept(libc::SYS_epoll_ctl, |arguments @ [.., event, _, _]| {
            match unsafe { *(event as *const i32) } & libc::EPOLLET {
                0 => -libc::ENOMEM as isize,
                _ => seccomp::real(libc::SYS_epoll_ctl, arguments),
            }
        });
        let (near, _far) = tcp_pair()?;
        let (reader, _writer) = std::io::pipe()?;
        let socket = Socket::new(near)?;
        let input = Input::new(reader)?;
        let timer = Timer::after(GENEROUS)?;
        let signals = Signals::shutdown()?;
        let list = [socket.handle(), input.handle(), timer.handle(), signals.handle()];
        list.into_iter().for_each(assert_not_signaled);
        assert!(wait_for_handles(&list, ms(2))?.is_none() && set_of(&list).wait(ms(2))?.is_none());
        os::interrupt_self();
        assert_signaled(signals.handle());
        Ok(())
    });
}
