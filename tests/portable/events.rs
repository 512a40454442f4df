use std::sync::Barrier;
use std::thread;

use waitany::*;

use crate::support::*;

/// Runs `signal` once 8 threads are asleep in `wait`, and counts those that were released.
fn released(wait: impl Fn() -> Result<bool> + Sync, signal: impl FnOnce() -> Result) -> usize {
    let started = Barrier::new(9);
    thread::scope(|scope| {
        let sleep = || {
            started.wait();
            wait().unwrap()
        };
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(sleep)).collect();
        started.wait();
        let_threads_fall_asleep();
        signal().unwrap();
        threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum()
    })
}

#[test]
fn a_manual_event_stays_set_until_reset() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    assert!(!event.wait(ZERO)?);
    event.clone().set()?;
    assert!(event.wait(ZERO)? && event.wait(None)? && block_on(event.wait_async(ZERO))?);
    event.reset()?;
    assert!(!event.wait(ZERO)? && !block_on(event.wait_async(ZERO))?);
    Ok(())
}

#[test]
fn sets_of_an_auto_event_merge_and_one_wait_takes_them() -> Result {
    let event = Event::auto_reset()?;
    assert!(!event.wait(ZERO)?);
    event.set()?;
    event.set()?;
    assert!(event.wait(ZERO)? && !event.wait(ZERO)?);
    event.set()?;
    event.reset()?;
    assert!(!event.wait(ZERO)?);
    Ok(())
}

#[test]
fn a_pulse_releases_every_sleeping_thread() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let timer = Timer::after(ms(1_000_000))?;
    let pulse = || event.set().and_then(|()| event.reset());
    assert_eq!(released(|| event.wait(GENEROUS), pulse), 8);
    let beside_a_timer = || wait_for_handles(&[timer.handle(), event.handle()], GENEROUS);
    assert_eq!(released(|| Ok(beside_a_timer()?.is_some()), pulse), 8);
    Ok(())
}

#[test]
fn each_set_of_an_auto_event_releases_one_sleeping_thread() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let stop = Event::new()?;
    let wait = || Ok(wait_for_handles(&[event.handle(), stop.handle()], None)?.unwrap().is(&event));
    let five_sets = || (0..5).try_for_each(|_| event.set()).and_then(|()| stop.set());
    assert_eq!(released(wait, five_sets), 5);
    assert!(!event.wait(ZERO)?);
    Ok(())
}

#[test]
fn one_set_wakes_every_pending_task() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let tasks: Vec<Task> = (0..200).map(|_| Task::new()).collect();
    let waits: Vec<_> = tasks.iter().map(|task| task.start(event.wait_async(None))).collect();
    event.set()?;
    for (task, wait) in tasks.iter().zip(waits) {
        assert!(task.finish(wait)?);
    }
    Ok(())
}

#[test]
fn a_wait_leaves_the_threads_own_unpark_alone() -> Result {
    let _watchdog = watchdog();
    thread::current().unpark();
    assert!(!Event::new()?.wait(ms(2))?);
    assert_eq!(WaitSet::<u8>::new()?.wait(ms(2))?, None);
    thread::park();
    Ok(())
}
