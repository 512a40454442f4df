//! Other threads keep signaling a set's entries, and taking the signals away again.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, RawWaker, RawWakerVTable, Waker};
use std::{mem, ptr, thread};

use waitany::*;

use crate::support::*;

/// The peers stop only once `work` has ended, so it hangs if they can keep it going.
fn beside_peers(count: u64, peer: impl Fn(usize) + Sync, work: impl FnOnce() -> Result) -> Result {
    let done = &AtomicBool::new(false);
    let peer = &peer;
    thread::scope(|scope| {
        for mut random in (0..count).map(fastrand::Rng::with_seed) {
            scope.spawn(move || {
                while !done.load(SeqCst) {
                    peer(random.usize(..));
                }
            });
        }
        thread::sleep(ms(200));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, SeqCst);
        result.unwrap()
    })
}

#[test]
fn they_put_off_no_timeout_and_no_polls_return() {
    alone(|| {
        // Each entry is a kernel object on Windows.
        let jobs = semaphores(if cfg!(windows) { 1000 } else { 100_000 }, 0);
        let mut set = set_of(&jobs);
        assert_eq!(set.wait(ZERO)?, None);
        let peer = |number: usize| {
            let semaphore = &jobs[number % jobs.len()];
            let task = Task::new();
            let mut wait = semaphore.wait_async(None);
            if task.poll(&mut wait).is_pending() {
                // The set hears of the count, but this wait gets it.
                let _ = (semaphore.release(1), wait.cancel());
            }
        };
        beside_peers(16, peer, || {
            for _ in 0..3 {
                set.wait(ZERO)?;
                set.wait(ms(1))?;
                block_on(set.wait_async(ms(1)))?;
                let _ = Task::new().poll(&mut set.wait_async(None));
            }
            Ok(())
        })
    });
}

#[test]
fn they_hide_no_entry_from_a_zero_timeout_and_lose_no_wake() {
    alone(|| {
        let flickering = manual_events(150);
        let steady = Event::new()?;
        let mut set = set_of(&flickering);
        set.insert(usize::MAX, &steady)?;
        let peer = |number: usize| {
            let event = &flickering[number % flickering.len()];
            event.set().and_then(|()| event.reset()).unwrap();
        };
        beside_peers(3, peer, || {
            for _ in 0..100 {
                while Task::new().poll_or_finish(set.wait_async(ms(1)))? == Some(usize::MAX) {}
                steady.set()?;
                while set.wait(ZERO)?.unwrap() != usize::MAX {}
                steady.reset()?;
            }
            Ok(())
        })
    });
}

#[test]
fn a_poll_that_gives_up_on_stale_news_has_its_task_woken() -> Result {
    static FLICKERING: LazyLock<Event> = LazyLock::new(|| Event::new().unwrap());
    static WOKEN: AtomicBool = AtomicBool::new(false);
    // A set clones its waker just before it sleeps, which is the worst moment for news.
    static TABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, mem::drop);
    fn clone(_: *const ()) -> RawWaker {
        FLICKERING.set().unwrap();
        thread::sleep(ms(30));
        FLICKERING.reset().unwrap();
        RawWaker::new(ptr::null(), &TABLE)
    }
    fn wake(_: *const ()) {
        WOKEN.store(true, SeqCst);
    }
    let _watchdog = watchdog();
    let steady = Event::new()?;
    let mut set = set_of(&[&*FLICKERING, &steady]);
    let waker = unsafe { Waker::new(ptr::null(), &TABLE) };
    assert!(set.poll_wait(&mut Context::from_waker(&waker)).is_pending());
    steady.set()?;
    eventually("the task is woken", || WOKEN.swap(false, SeqCst));

    // A change to the set calls off the alarm, and so has to do the waking.
    steady.reset()?;
    for key in 2..12 {
        assert!(set.poll_wait(&mut Context::from_waker(&waker)).is_pending());
        set.insert(key, &steady)?;
        eventually("the task is woken again", || WOKEN.swap(false, SeqCst));
    }
    Ok(())
}
