//! Each way to abandon a wait, at each moment, one at a time. `races` has them at random.

use std::future::{pending, ready};
use std::task::Poll;

use waitany::*;

use crate::support::*;

/// A wait that has taken the semaphore's only count, and has not been polled since.
fn holding(semaphore: &Semaphore) -> Result<SourceFuture<'_>> {
    let task = Task::new();
    let wait = task.start(semaphore.wait_async(None));
    semaphore.release(1)?;
    task.await_wake();
    assert_eq!(drain(semaphore), 0);
    Ok(wait)
}

#[test]
fn dropping_gives_back_to_the_object_that_was_taken() -> Result {
    let _watchdog = watchdog();
    let manual = Event::new()?;
    let auto = Event::auto_reset()?;
    let semaphore = Semaphore::new(0, 9)?;
    let list = [manual.handle(), auto.handle(), semaphore.handle()];
    let signals: [&dyn Fn() -> Result; 3] =
        [&|| manual.set(), &|| auto.set(), &|| semaphore.release(1).map(drop)];
    for (index, signal) in signals.into_iter().enumerate() {
        let task = Task::new();
        let wait = task.start(wait_for_handles_async(&list, None));
        signal()?;
        task.await_wake();
        manual.reset()?;
        drop(wait);
        // A manual-reset event lost nothing, so it must not be set again.
        assert!(!manual.wait(ZERO)?);
        assert_eq!((auto.wait(ZERO)?, drain(&semaphore)), (index == 1, usize::from(index == 2)));
    }
    Ok(())
}

#[test]
fn what_is_given_back_goes_to_the_next_waiter() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 1)?;
    let task = Task::new();
    let first = holding(&semaphore)?;
    let second = task.start(semaphore.wait_async(None));
    drop(first);
    assert!(task.finish(second)?);
    Ok(())
}

#[test]
fn each_release_is_one_wait_although_the_semaphore_is_full_at_the_give_back() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 1)?;
    let wait = holding(&semaphore)?;
    semaphore.release(1)?;
    assert!(semaphore.release(1).is_err());
    drop(wait);
    assert!(
        semaphore.release(1).is_err() && semaphore.wait(ZERO)? && semaphore.release(1).is_err()
    );
    assert_eq!((drain(&semaphore), semaphore.release(1)?), (1, 0));
    Ok(())
}

#[test]
fn cancel_and_cancel_on_hand_over_a_taken_signal() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 9)?;
    assert!(holding(&semaphore)?.cancel()?);
    assert!(block_on(holding(&semaphore)?.cancel_on(ready(())))?);
    assert!(block_on(holding(&semaphore)?.cancel_on(pending::<()>()))?);
    assert_eq!(drain(&semaphore), 0);
    Ok(())
}

#[test]
fn a_cancelled_wait_ends_at_once_and_takes_nothing_later() -> Result {
    let _watchdog = watchdog();
    let events = auto_events(64);
    let list = handles(&events);
    for timeout in [Timeout::INFINITE, ms(10_000_000).into()] {
        let task = Task::new();
        let start = || task.start(wait_for_handles_async(&list, timeout));
        let ways: [&dyn Fn(WaitFuture<'_>); 3] =
            [&|wait| drop(wait), &|wait| assert_eq!(wait.cancel().unwrap(), None), &|wait| {
                assert_eq!(block_on(wait.cancel_on(ready(()))).unwrap(), None)
            }];
        for abandon in ways {
            let wait = start();
            std::thread::sleep(ms(5));
            abandon(wait);
            events[63].set()?;
            assert!(!task.is_woken_within(ms(5)));
            assert!(events[63].wait(ZERO)?);
        }
    }
    Ok(())
}

#[test]
fn a_token_wakes_the_task() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let stop = Event::new()?;
    let task = Task::new();
    let wait = task.start(event.wait_async(None).cancel_on(stop.wait_async(None)));
    stop.set()?;
    assert!(!task.finish(wait)?);
    Ok(())
}

#[test]
fn a_wait_that_never_started_takes_nothing() -> Result {
    let semaphore = Semaphore::new(1, 9)?;
    drop(semaphore.wait_async(None));
    assert!(!semaphore.wait_async(None).cancel()?);
    let mut cancelled = semaphore.wait_async(None).cancel_on(ready(()));
    assert!(matches!(Task::new().poll(&mut cancelled), Poll::Ready(Ok(false))));
    assert_eq!(drain(&semaphore), 1);
    Ok(())
}

#[test]
fn a_forgotten_wait_is_harmless_after_its_source_is_gone() {
    alone(|| {
        let task = Task::new();
        let event = Event::auto_reset()?;
        let timer = Timer::after(ms(1_000_000))?;
        std::mem::forget(
            task.start(wait_for_handles_async(&[event.handle(), timer.handle()], None)),
        );
        drop((event, timer));
        // These would get the same handle values, if those had been closed.
        let events = auto_events(8);
        let _timer = Timer::after(ms(0))?;
        events.iter().try_for_each(Event::set)?;
        assert!(!block_on(Event::new()?.wait_async(ms(20)))?);
        assert!(!task.is_woken_within(ms(0)));
        assert!(events.iter().all(|event| event.wait(ZERO).unwrap()));
        Ok(())
    });
}
