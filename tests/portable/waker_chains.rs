//! Thousands of tasks whose wakers do their work on the spot.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use waitany::*;

use crate::support::*;

/// One count goes from each task to the next, on a thread with a small stack.
fn pass_one_count_along(is_dropped_on_wake: bool) -> Result {
    let semaphore = Semaphore::new(0, 9)?;
    let spawn = |_| {
        let semaphore = semaphore.clone();
        Inline::spawn(is_dropped_on_wake, async move {
            assert!(semaphore.wait_async(None).await.unwrap());
            semaphore.release(1).unwrap();
        })
    };
    let tasks: Vec<_> = (0..5000).map(spawn).collect();
    let small = std::thread::Builder::new().stack_size(128 * 1024);
    let same = semaphore.clone();
    small.spawn(move || same.release(1))?.join().unwrap()?;
    eventually("every task has ended", || tasks.iter().all(|task| task.has_ended()));
    assert!(semaphore.wait(None)? && drain(&semaphore) == 0);
    Ok(())
}

#[test]
fn wakers_that_drop_their_tasks_give_a_count_back_in_constant_stack() {
    alone(|| pass_one_count_along(true));
}

#[test]
fn wakers_that_signal_again_do_so_in_constant_stack() {
    alone(|| pass_one_count_along(false));
}

#[test]
fn a_waker_that_sets_an_event_releases_a_blocked_thread_at_once() -> Result {
    let _watchdog = watchdog();
    let start = Event::new()?;
    let question = Event::new()?;
    let answer = Event::new()?;
    let asks = Inline::spawn(false, {
        let start = start.clone();
        let question = question.clone();
        let answer = answer.clone();
        async move {
            start.wait_async(None).await.unwrap();
            assert!(question.set().and_then(|()| answer.wait(None)).unwrap());
        }
    });
    during(|| start.set(), || question.wait(None).and_then(|_| answer.set()))?;
    eventually("the task has its answer", || asks.has_ended());
    Ok(())
}

#[test]
fn busy_timers_put_off_a_timeout_by_a_bounded_number_of_rounds() {
    static DONE: AtomicBool = AtomicBool::new(false);
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        const TASKS: usize = 1000;
        os::outrank_background_threads();
        let go = Event::new()?;
        for _ in 0..TASKS {
            let go = go.clone();
            Inline::spawn(false, async move {
                go.wait_async(None).await.unwrap();
                let timer = Timer::after(ms(1)).unwrap();
                while timer.wait_async(None).await.unwrap() && !DONE.load(SeqCst) {
                    ROUNDS.fetch_add(1, SeqCst);
                    spin(std::time::Duration::from_micros(20));
                    // Never due before the task has gone back to sleep.
                    timer.set(ms(1)).unwrap();
                }
            });
        }
        go.set()?;
        eventually("the load is on", || ROUNDS.load(SeqCst) > 2 * TASKS);

        // A delay of this thread can only make the difference smaller.
        let (sender, counts) = std::sync::mpsc::channel();
        let deadline = std::time::Instant::now() + ms(100);
        Inline::spawn(false, async move {
            assert!(!Event::new().unwrap().wait_async(deadline).await.unwrap());
            DONE.store(true, SeqCst);
            sender.send(ROUNDS.load(SeqCst)).unwrap();
        });
        std::thread::sleep(deadline.saturating_duration_since(std::time::Instant::now()));
        let at_deadline = ROUNDS.load(SeqCst);
        let late_by = counts.recv().unwrap().saturating_sub(at_deadline);
        assert!(late_by < 20 * TASKS, "{late_by} timers were served ahead of the timeout");
        Ok(())
    });
}
