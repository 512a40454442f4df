//! Sets under `wait_async` and `poll_wait`.

use std::io::ErrorKind;
use std::task::Poll;

use waitany::*;

use crate::support::*;

#[test]
fn a_dropped_or_cancelled_future_gives_back_and_takes_nothing_later() -> Result {
    let _watchdog = watchdog();
    let ends: [fn(SetFuture<'_, usize>); 2] =
        [|wait| drop(wait), |wait| assert_eq!(block_on(wait.cancel_on(async {})).unwrap(), None)];
    for (end, others) in ends.into_iter().flat_map(|end| [(end, 0), (end, 62)]) {
        let event = Event::auto_reset()?;
        let jobs = Semaphore::new(0, 9)?;
        let idle = auto_events(others);
        let mut set = set_of(&[&[event.handle(), jobs.handle()], &handles(&idle)[..]].concat());
        let mut end_after = |signal: &dyn Fn() -> Result| {
            let task = Task::new();
            let wait = task.start(set.wait_async(None));
            signal().map(|()| task.await_wake()).map(|()| end(wait))
        };
        end_after(&|| jobs.release(1).map(drop))?;
        assert_eq!(drain(&jobs), 1);
        end_after(&|| event.set())?;
        event.reset()?;
        assert_eq!(set.wait(ZERO)?, None);

        end(Task::new().start(set.wait_async(None)));
        jobs.release(2)?;
        std::thread::sleep(ms(20));
        assert!(jobs.wait(ZERO)? && jobs.release(1)? == 1);
        assert_eq!([(); 3].map(|()| set.wait(ZERO).unwrap()), [Some(1), Some(1), None]);
    }
    Ok(())
}

#[test]
fn a_dropped_future_is_not_woken() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let timer = Timer::after(ms(1_000_000))?;
    let task = Task::new();
    let mut set = set_of(&[event.handle(), timer.handle()]);
    drop(task.start(set.wait_async(ms(1_000_000))));
    event.set()?;
    timer.set(ZERO)?;
    assert!(!task.is_woken_within(ms(30)));
    Ok(())
}

#[test]
fn poll_wait_wakes_the_latest_task_for_each_kind_of_source() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let timer = Timer::after(ms(1_000_000))?;
    let mut set = set_of(&[event.handle(), timer.handle()]);
    for key in [0, 1, 1, 0] {
        let earlier = Task::new();
        let latest = Task::new();
        assert!(set.poll_wait(&mut earlier.context()).is_pending());
        assert!(set.poll_wait(&mut latest.context()).is_pending());
        if key == 0 {
            event.set()?
        } else {
            timer.set(ms(1))?
        }
        assert_eq!(latest.finish(std::future::poll_fn(|cx| set.poll_wait(cx)))?, key);
        assert!(!earlier.is_woken_within(ms(0)));
        timer.tick()?;
    }
    Ok(())
}

#[test]
fn a_pending_task_hears_of_changes_to_the_set() -> Result {
    let _watchdog = watchdog();
    let events = auto_events(3);
    let task = Task::new();
    let mut set = set_of(&events[..2]);
    type Change<'a> = &'a dyn Fn(&mut WaitSet<usize>) -> Result;
    let changes: [Change<'_>; 3] =
        [&|set| set.insert(2, &events[2]), &|set| set.remove(&0).map(drop), &|set| {
            set.wait(ms(1)).map(drop)
        }];
    for change in changes {
        assert!(set.poll_wait(&mut task.context()).is_pending());
        change(&mut set)?;
        events[2].set()?;
        assert_eq!(task.finish(std::future::poll_fn(|cx| set.poll_wait(cx)))?, 2);
    }
    Ok(())
}

#[test]
fn an_empty_set_stays_pending() -> Result {
    let mut set = WaitSet::<u8>::new()?;
    let task = Task::new();
    let _pending = task.start(set.wait_async(None));
    assert!(!task.is_woken_within(ms(20)));
    Ok(())
}

#[test]
fn a_zero_timeout_ends_at_the_first_poll() -> Result {
    let semaphore = Semaphore::new(2, 2)?;
    let task = Task::new();
    let mut set = set_of(&[&semaphore]);
    let mut wait = set.wait_async(ZERO);
    assert!(matches!(task.poll(&mut wait), Poll::Ready(Ok(Some(0)))));
    assert_error(block_on(&mut wait), ErrorKind::Other, &["polled again"]);
    drop(wait);
    assert!(matches!(task.poll(&mut set.wait_async(ZERO)), Poll::Ready(Ok(Some(0)))));
    assert!(matches!(task.poll(&mut set.wait_async(ZERO)), Poll::Ready(Ok(None))));
    Ok(())
}

#[test]
fn a_pending_task_is_not_lost_to_a_future_of_the_same_set() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let task = Task::new();
    let mut set = set_of(&[&event]);
    let interludes: [fn(&mut WaitSet<usize>); 4] = [
        |set| drop(set.wait_async(None)),
        |set| drop(block_on(set.wait_async(None).cancel_on(async {}))),
        |set| drop(Task::new().start(set.wait_async(None))),
        |set| drop(block_on(set.wait_async(ZERO))),
    ];
    for interlude in interludes {
        assert!(set.poll_wait(&mut task.context()).is_pending());
        interlude(&mut set);
        event.set()?;
        assert_eq!(task.finish(std::future::poll_fn(|cx| set.poll_wait(cx)))?, 0);
    }
    Ok(())
}
