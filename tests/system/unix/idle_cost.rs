//! Work that must not be done: system calls, threads and wake-ups.

use std::cell::RefCell;
use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use waitany::*;

use super::seccomp;
use crate::support::*;

/// A field of `/proc/…/status`, for each thread with this name.
pub fn status_of(thread: &str, field: &str) -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let value = |status: &str, field: &str| {
        status.lines().find_map(|line| line.strip_prefix(field)).unwrap()[1..].trim().to_owned()
    };
    statuses
        .filter(|status| value(status, "Name") == thread)
        .map(|status| value(&status, field))
        .collect()
}

#[test]
fn signals_without_waiters_make_no_system_call() {
    alone(|| {
        let event = Event::auto_reset()?;
        let semaphore = Semaphore::new(0, 9)?;
        let timer = Timer::after(GENEROUS)?;
        let list = [semaphore.handle(), event.handle(), timer.handle()];
        let work = || -> Result {
            event.set()?;
            assert!(wait_for_handles(&list, None)?.unwrap().is(&event));
            semaphore.release(1)?;
            assert!(block_on(wait_for_handles_async(&list, None))?.unwrap().is(&semaphore));
            event.set().and_then(|()| semaphore.release(1))?;
            assert!(wait_for_all_handles(&list[..2], None)?.is_some());
            event.reset()?;
            assert!(!event.wait(ZERO)?);
            Ok(())
        };
        work()?; // The allocator gets its memory.
        seccomp::forbid_all();
        work()?;
        unsafe { libc::_exit(PASSED) }
    });
}

#[test]
fn all_async_waits_share_one_ordinary_thread_that_starts_on_demand() {
    alone(|| {
        let threads = os::thread_count();
        let event = Event::new()?;
        let task = Task::new();
        let _needs_none = task.start(event.wait_async(None));
        assert_eq!(os::thread_count(), threads);
        let timers: Vec<_> = (0..100).map(|_| Timer::after(GENEROUS).unwrap()).collect();
        let _waits: Vec<_> =
            timers.iter().map(|timer| task.start(timer.wait_async(GENEROUS))).collect();
        assert_eq!(os::thread_count(), threads + 1);

        let (sender, stack_size) = mpsc::channel();
        let mut measuring = Task::new();
        measuring.waker = waker_fn(move || unsafe {
            let mut attributes = mem::zeroed();
            let mut size = 0;
            libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
            libc::pthread_attr_getstacksize(&attributes, &mut size);
            sender.send(size).unwrap();
        });
        let _wait = measuring.start(timers[0].wait_async(None));
        timers[0].set(ZERO)?;
        assert!(stack_size.recv().unwrap() >= 2 << 20);
        Ok(())
    });
}

#[test]
fn pending_waits_wake_no_thread() {
    alone(|| {
        let stop = Event::new()?;
        let timer = Timer::after(ms(999_999))?;
        let (reader, _writer) = io::pipe()?;
        let input = Input::new(reader)?;
        let task = Task::new();
        let list = [stop.handle(), timer.handle(), input.handle()];
        // A thread that spins is never switched out for sleeping, so its state counts too.
        let activity = || {
            ["sleeper", "waitany-reactor"]
                .map(|name| [status_of(name, "voluntary_ctxt_switches"), status_of(name, "State")])
        };
        thread::scope(|scope| {
            for list in [&list[..1], &list] {
                let sleeper = || thread::Builder::new().name("sleeper".into());
                sleeper().spawn_scoped(scope, move || {
                    // This leaves the thread's notifier readable.
                    let event = Event::new()?;
                    during(
                        || event.set(),
                        || wait_for_handles(&[list[list.len() - 1], event.handle()], None),
                    )?;
                    wait_for_handles(list, ms(999_999))
                })?;
                sleeper().spawn_scoped(scope, move || set_of(list).wait(ms(999_999)))?;
            }
            // Neither a timeout that is past nor one that was dropped may come back.
            assert!(!block_on(stop.wait_async(ms(1)))?);
            let mut set = set_of(&list);
            let _waits =
                (task.start(wait_for_handles_async(&list, None)), task.start(set.wait_async(None)));
            drop(task.start(stop.wait_async(ms(1500))));
            let_threads_fall_asleep();
            let before = activity();
            let woken = task.is_woken_within(ms(4000));
            let after = activity();
            stop.set()?;
            assert_eq!((woken, &before), (false, &after));
            assert_eq!([&after[0][1][..], &after[1][1]].concat(), ["S (sleeping)"; 5]);
            Ok(())
        })
    });
}

#[test]
fn a_list_keeps_timeouts_below_a_millisecond() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let timer = Timer::after(ms(999_999))?;
    let (reader, _writer) = io::pipe()?;
    let silent = Input::new(reader)?;
    let all = [event.handle(), timer.handle(), silent.handle()];
    for list in [&all[..1], &all[1..2], &all[2..], &all[..2], &all] {
        // Rounded up to milliseconds, not one of them could be this quick.
        assert!((0..2000).any(|_| {
            let start = Instant::now();
            wait_for_handles(list, Duration::from_micros(100)).unwrap();
            start.elapsed() < ms(1)
        }));
    }
    Ok(())
}

#[test]
fn a_thread_locals_destructor_can_wait() {
    struct WaitOnDrop(mpsc::Sender<bool>);
    impl Drop for WaitOnDrop {
        fn drop(&mut self) {
            self.0.send(mixed_wait().unwrap()).unwrap();
        }
    }
    fn mixed_wait() -> Result<bool> {
        let event = Event::new()?;
        let timer = Timer::after(ms(5))?;
        // With a descriptor, the wait uses a thread-local of the crate's own.
        let (reader, _writer) = io::pipe()?;
        let silent = Input::new(reader)?;
        Ok(wait_for_handles(&[event.handle(), timer.handle(), silent.handle()], None)?.is_some())
    }
    thread_local!(static LAST: RefCell<Option<WaitOnDrop>> = const { RefCell::new(None) });

    let _watchdog = watchdog();
    let (sender, outcome) = mpsc::channel();
    thread::spawn(|| {
        LAST.set(Some(WaitOnDrop(sender)));
        mixed_wait()
    });
    assert!(outcome.recv().unwrap());
}

#[test]
fn a_set_whose_descriptors_are_gone_needs_no_thread() {
    alone(|| {
        let threads = os::thread_count();
        let mut set = WaitSet::new()?;
        set.insert(0, &Timer::after(GENEROUS)?)?;
        set.insert(1, &Input::new(io::pipe()?.0)?)?;
        set.remove(&0)?;
        set.remove(&1)?;
        let _wait = Task::new().start(set.wait_async(None));
        assert_eq!(os::thread_count(), threads);
        Ok(())
    });
}

#[test]
fn a_set_with_descriptors_keeps_its_timers_below_a_millisecond() -> Result {
    let _watchdog = watchdog();
    let (reader, _writer) = io::pipe()?;
    let timer = Timer::after(ms(999_999))?;
    let mut set = set_of(&[Input::new(reader)?.handle(), timer.handle()]);
    let sleeps = || unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw
    };
    // A timer that is due before the wait has gone to sleep shows nothing.
    assert!((0..2000).any(|_| {
        let start = Instant::now();
        let before = sleeps();
        timer.set(Duration::from_micros(200)).unwrap();
        set.wait(None).unwrap() == Some(1) && start.elapsed() < ms(1) && sleeps() > before
    }));
    Ok(())
}

#[test]
fn a_wait_for_all_sleeps_while_the_others_come_and_go() {
    alone(|| {
        let busy = Semaphore::new(1, 1)?;
        let missing = Event::new()?;
        let list = [busy.handle(), missing.handle()];
        let activity =
            || ["voluntary_ctxt_switches", "State"].map(|field| status_of("sleeper", field));
        thread::scope(|scope| {
            let sleeper = thread::Builder::new().name("sleeper".into());
            sleeper.spawn_scoped(scope, || wait_for_all_handles(&list, None))?;
            let_threads_fall_asleep();
            let before = activity();
            for _ in 0..30 {
                assert!(busy.wait(Timeout::ZERO)?);
                busy.release(1)?;
                thread::sleep(ms(10));
            }
            let after = activity();
            missing.set()?;
            assert_eq!((&before, &*after[1][0]), (&after, "S (sleeping)"));
            Ok(())
        })
    });
}
