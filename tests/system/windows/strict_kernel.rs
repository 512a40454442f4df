//! Wine is more lenient than Microsoft's documentation. These tests make it as strict, and count
//! what reaches it.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{slice, thread};

use waitany::*;
use windows_sys::Win32::Foundation::{WAIT_IO_COMPLETION, WAIT_TIMEOUT};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;
use windows_sys::Win32::System::Threading::{INFINITE, SleepEx};

use super::imports::intercept;
use crate::support::*;

/// Kernel waits that have begun, plus those that have ended.
static WAIT_STEPS: AtomicUsize = AtomicUsize::new(0);

/// No repeats and no pseudo handles; timeouts and timers come 100 ms early; an APC beats a signal.
fn be_strict() {
    intercept!(WaitForMultipleObjectsEx(count: u32, list: *const isize, all: i32, millis: u32, alertable: i32) -> u32, |real| {
        let handles: HashSet<_> = unsafe { slice::from_raw_parts(list, count as usize) }.iter().collect();
        assert!(handles.len() == count as usize && handles.iter().all(|&&handle| handle > 0));
        WAIT_STEPS.fetch_add(1, SeqCst);
        let result = match alertable != 0 && unsafe { SleepEx(0, 1) } != 0 {
            true => WAIT_IO_COMPLETION,
            false => real(count, list, all, if millis == INFINITE { millis } else { millis.saturating_sub(100) }, alertable),
        };
        WAIT_STEPS.fetch_add(1, SeqCst);
        result
    });
    intercept!(SetWaitableTimer(a: usize, due: *const i64, b: i32, c: usize, d: usize, e: i32) -> i32, |real| {
        real(a, &(unsafe { *due } + 1_000_000).min(-1), b, c, d, e)
    });
}

#[test]
fn an_early_kernel_makes_no_timeout_or_timer_early() {
    alone(|| {
        be_strict();
        let event = Event::new()?;
        for wait in EVERY_WAY {
            let start = Instant::now();
            assert!(!wait(event.handle(), ms(120).into())? && start.elapsed() >= ms(120));
            let start = Instant::now();
            assert!(
                wait(Timer::after(ms(120))?.handle(), Timeout::INFINITE)?
                    && start.elapsed() >= ms(120)
            );
        }
        Ok(())
    });
}

#[test]
fn the_kernel_never_sees_a_handle_twice() {
    alone(|| {
        be_strict();
        let semaphore = Semaphore::new(0, 99)?;
        let task = Task::new();
        let list = [semaphore.handle(); 3];
        assert_eq!(wait_for_handles(&list, ms(1))?, None);
        assert_eq!(set_of(&list).wait(ms(1))?, None);
        let waits: Vec<_> =
            (0..40).map(|_| task.start(wait_for_handles_async(&list, None))).collect();
        semaphore.release(25)?;
        drop(waits);
        assert_eq!(drain(&semaphore), 25);
        Ok(())
    });
}

#[test]
fn a_signaled_list_costs_one_kernel_wait_and_no_thread() {
    alone(|| {
        be_strict();
        let events = manual_events(64);
        let threads = os::thread_count();
        events[63].set()?;
        assert!(wait_for_handles(&handles(&events), None)?.is_some());
        assert!(WAIT_STEPS.swap(0, SeqCst) <= 2);
        assert!(block_on(wait_for_handles_async(&handles(&events), GENEROUS))?.is_some());
        assert!(WAIT_STEPS.load(SeqCst) <= 2 && os::thread_count() == threads);
        Ok(())
    });
}

#[test]
fn pending_waits_wake_no_thread() {
    alone(|| {
        be_strict();
        let events = manual_events(200);
        let timer = Timer::after(ms(999_999))?;
        let (reader, _writer) = io::pipe()?;
        let input = Input::new(reader)?;
        let stop = Event::new()?;
        let task = Task::new();
        let list = [stop.handle(), timer.handle(), input.handle()];
        let mut set = set_of(&[&list[..], &handles(&events)].concat());
        thread::scope(|scope| {
            scope.spawn(|| wait_for_handles(&list, ms(999_999)));
            let _waits = (
                task.start(wait_for_handles_async(&list, ms(999_999))),
                task.start(set.wait_async(None)),
            );
            let_threads_fall_asleep();
            let steps = WAIT_STEPS.load(SeqCst);
            let woken = task.is_woken_within(ms(2000));
            let steps = WAIT_STEPS.load(SeqCst) - steps;
            stop.set()?;
            assert_eq!((woken, steps), (false, 0));
            Ok(())
        })
    });
}

#[test]
fn no_call_on_a_synchronous_pipe_queues_behind_our_read() {
    static READS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        intercept!(ReadFile(a: usize, b: usize, c: u32, d: usize, e: usize) -> i32, |real| {
            assert_eq!(READS.fetch_add(1, SeqCst), 0);
            let result = real(a, b, c, d, e);
            READS.fetch_sub(1, SeqCst);
            result
        });
        intercept!(PeekNamedPipe(a: usize, b: usize, c: u32, d: usize, e: usize, f: usize) -> i32, |real| {
            assert_eq!(READS.load(SeqCst), 0);
            real(a, b, c, d, e, f)
        });
        let (reader, mut writer) = io::pipe()?;
        let input = Input::new(reader)?;
        let mut set = set_of(&[input.handle()]);
        for round in 0..300 {
            if round % 50 == 0 {
                eventually("our read is pending", || READS.load(SeqCst) == 1);
            }
            assert!(
                !input.wait(ZERO)?
                    && input.try_read(&mut [0]).is_err()
                    && set.wait(ZERO)?.is_none()
            );
            writer.write_all(b"x")?;
            assert_eq!((set.wait(None)?, input.try_read(&mut [0; 4])?), (Some(0), 1));
        }
        drop(set);
        assert_eq!(READS.load(SeqCst), 0);
        Ok(())
    });
}

#[test]
fn a_timeout_is_rounded_up_and_never_wraps() {
    static SLEEPS: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    alone(|| {
        intercept!(WaitForMultipleObjectsEx(a: u32, b: usize, c: i32, millis: u32, d: i32) -> u32, |real| {
            SLEEPS.lock().unwrap().push(millis);
            real(a, b, c, millis, d)
        });
        let event = Event::new()?;
        let sleeps = |timeout: Duration| {
            event.wait(timeout).unwrap();
            std::mem::take(&mut *SLEEPS.lock().unwrap())
        };
        // A first sleep of 0 is right only if the time had run out, and is then the last.
        for _ in 0..20 {
            assert!(matches!(sleeps(Duration::from_micros(900))[..], [0] | [1, ..]));
        }
        event.set()?;
        assert!(matches!(sleeps(ms(100_000))[..], [70_000..=100_000]));
        assert_eq!(sleeps(ms((1 << 32) + 5)), [i32::MAX as u32]);
        Ok(())
    });
}

#[test]
fn an_early_timer_is_armed_again_rather_than_polled() {
    alone(|| {
        intercept!(SetWaitableTimer(a: usize, due: *const i64, b: i32, c: usize, d: usize, e: i32) -> i32, |real| {
            real(a, if WAIT_STEPS.load(SeqCst) == 0 { &-1 } else { due }, b, c, d, e)
        });
        intercept!(WaitForMultipleObjectsEx(a: u32, b: usize, c: i32, d: u32, e: i32) -> u32, |real| {
            WAIT_STEPS.fetch_add(1, SeqCst);
            real(a, b, c, d, e)
        });
        assert!(Timer::after(ms(300))?.wait(None)?);
        assert!(WAIT_STEPS.load(SeqCst) < 10);
        Ok(())
    });
}

#[test]
fn a_busy_neighbour_does_not_put_off_a_timeout() {
    alone(|| {
        // As if other waits kept coming and going: no wait for several handles ever times out.
        intercept!(WaitForMultipleObjectsEx(count: u32, a: usize, b: i32, millis: u32, c: i32) -> u32, |real| {
            match real(count, a, b, millis, c) {
                WAIT_TIMEOUT if count > 1 => WAIT_IO_COMPLETION,
                result => result,
            }
        });
        let idle = Event::new()?;
        let task = Task::new();
        let _neighbours: Vec<_> = (0..8).map(|_| task.start(idle.wait_async(None))).collect();
        assert!(!block_on(Event::new()?.wait_async(ms(200)))?);
        Ok(())
    });
}

static THREADS: AtomicUsize = AtomicUsize::new(0);

#[test]
fn a_blocking_wait_on_a_set_of_64_is_one_kernel_wait_and_no_thread() {
    alone(|| {
        let events = auto_events(64);
        let timer = Timer::after(ms(999_999))?;
        let mut set = set_of(&events);
        let mut with_timer = set_of(&[&timer]);
        intercept!(WaitForMultipleObjectsEx(a: u32, b: usize, c: i32, d: u32, e: i32) -> u32, |real| {
            WAIT_STEPS.fetch_add(1, SeqCst);
            real(a, b, c, d, e)
        });
        intercept!(CreateThread(a: usize, b: usize, c: usize, d: usize, e: u32, f: usize) -> usize, |real| {
            THREADS.fetch_add(1, SeqCst);
            real(a, b, c, d, e, f)
        });
        for key in [63, 0, 63] {
            assert_eq!(during(|| events[key].set(), || set.wait(None))?, Some(key));
            events[key].set()?;
            assert_eq!(set.wait(ZERO)?, Some(key));
            assert_eq!(WAIT_STEPS.swap(0, SeqCst), 2);
        }
        assert_eq!((set.wait(ms(20))?, with_timer.wait(ms(20))?), (None, None));
        assert_eq!(THREADS.load(SeqCst), 3, "those of `during`");
        Ok(())
    });
}

#[test]
fn an_idle_wait_whose_first_thread_has_ended_starts_no_more_threads() {
    alone(|| {
        let (near, _far) = tcp_pair()?;
        let (pipe, _writer) = super::pipes::named_pipe("idle", FILE_FLAG_OVERLAPPED, 0)?;
        let socket = Socket::new(near)?;
        let input = Input::new(pipe)?;
        fill(socket.get_ref());
        // These tasks are polled by their own wakers, and so on background threads.
        let tasks = thread::spawn(move || {
            let both = Inline::spawn(false, async move {
                let list = [socket.handle(), socket.writable()];
                wait_for_handles_async(&list, None).await.unwrap();
            });
            (both, Inline::spawn(false, async move { _ = input.wait_async(None).await }))
        });
        let (both, read) = tasks.join().unwrap();
        thread::sleep(ms(1500));
        intercept!(CreateThread(a: usize, b: usize, c: usize, d: usize, e: u32, f: usize) -> usize, |real| {
            THREADS.fetch_add(1, SeqCst);
            real(a, b, c, d, e, f)
        });
        thread::sleep(ms(9000));
        assert_eq!((THREADS.load(SeqCst), both.has_ended(), read.has_ended()), (0, false, false));
        drop((_far, _writer));
        eventually("all threads have ended", || os::thread_count() == 0);
        Ok(())
    });
}

#[test]
fn a_set_confirms_what_its_waiter_found_only_if_nothing_was_taken() {
    alone(|| {
        be_strict();
        for (event, steps) in [(Event::new()?, 2), (Event::auto_reset()?, 0)] {
            let mut set = set_of(&[&event]);
            let task = Task::new();
            for _ in 0..3 {
                assert!(set.poll_wait(&mut task.context()).is_pending());
                event.set()?;
                task.await_wake();
                let before = WAIT_STEPS.load(SeqCst);
                assert_eq!(set.wait(None)?, Some(0));
                assert!(WAIT_STEPS.load(SeqCst) <= before + steps);
                event.reset()?;
            }
        }
        Ok(())
    });
}

#[test]
fn cancelling_stops_no_waiter_of_a_set_that_takes_nothing_or_is_big() {
    static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        intercept!(QueueUserAPC(a: usize, b: usize, c: usize) -> u32, |real| {
            INTERRUPTS.fetch_add(1, SeqCst);
            real(a, b, c)
        });
        for events in [manual_events(64), auto_events(200)] {
            let mut set = set_of(&events);
            let wait = Task::new().start(set.wait_async(None));
            let_threads_fall_asleep();
            INTERRUPTS.store(0, SeqCst);
            drop(wait);
            assert_eq!(INTERRUPTS.load(SeqCst), 0);
        }
        Ok(())
    });
}

#[test]
fn background_threads_run_above_normal_priority() -> Result {
    use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadPriority};
    let _watchdog = watchdog();
    let event = Event::new()?;
    let mut task = Task::new();
    let (sender, priority) = std::sync::mpsc::channel();
    task.waker =
        waker_fn(move || sender.send(unsafe { GetThreadPriority(GetCurrentThread()) }).unwrap());
    let _wait = task.start(event.wait_async(None));
    event.set()?;
    assert_eq!(priority.recv(), Ok(1));
    Ok(())
}

#[test]
fn a_foreign_handle_costs_one_call_to_look_and_two_more_to_sleep() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        let events: Vec<_> = (0..64).map(|_| super::foreign_objects::event(true)).collect();
        let original: Vec<_> = (0..64).map(|_| win32::create_win32_event().unwrap()).collect();
        let sleep = || Task::new().start(wait_for_handles_async(&handles(&events), None)).cancel();
        sleep()?;
        intercept!(NtQueryObject(a: usize, b: i32, c: usize, d: u32, e: usize) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            real(a, b, c, d, e)
        });
        intercept!(NtQueryEvent(a: usize, b: i32, c: usize, d: u32, e: usize) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            real(a, b, c, d, e)
        });
        intercept!(DuplicateHandle(a: usize, b: usize, c: usize, d: usize, e: u32, f: i32, g: u32) -> i32, |real| {
            CALLS.fetch_add(2, SeqCst); // With its close.
            real(a, b, c, d, e, f, g)
        });
        Task::new().start(wait_for_handles_async(&handles(&original), None)).cancel()?;
        assert_eq!(CALLS.load(SeqCst), 0, "`create_win32_event` gives no foreign handle");
        sleep()?;
        assert!(CALLS.load(SeqCst) <= 3 * 64, "{CALLS:?} calls");
        Ok(())
    });
}
