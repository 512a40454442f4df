//! Timeouts are never early, and mean what they say.

use std::task::Poll;
use std::time::{Duration, Instant};

use waitany::*;

use crate::lists::BOTH_WAYS;
use crate::support::*;

#[test]
fn no_kind_of_wait_times_out_early() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let timer = Timer::after(ms(1_000_000))?;
    let only_events = [event.handle(); 64];
    let mixed = [event.handle(), timer.handle()];
    let (reader, _writer) = std::io::pipe()?;
    let input = Input::new(reader)?;
    let with_input = [event.handle(), input.handle()];
    let mut sets = [&[][..], &mixed[..1], &mixed[1..], &with_input, &with_input[1..]].map(set_of);

    for duration in [100, 999, 1001, 2500, 20_000].map(Duration::from_micros) {
        for as_deadline in [false, true] {
            let check = |wait: &mut dyn FnMut(Timeout) -> bool| {
                let start = Instant::now();
                assert!(!wait(if as_deadline {
                    (start + duration).into()
                } else {
                    duration.into()
                }));
                assert!((duration..GENEROUS).contains(&start.elapsed()), "{duration:?}");
            };
            for wait in BOTH_WAYS {
                for list in [&only_events[..], &mixed, &mixed[1..], &with_input, &with_input[1..]] {
                    check(&mut |timeout| wait(list, timeout).unwrap().is_some());
                }
            }
            for set in &mut sets {
                check(&mut |timeout| set.wait(timeout).unwrap().is_some());
                check(&mut |timeout| block_on(set.wait_async(timeout)).unwrap().is_some());
            }
        }
    }
    Ok(())
}

#[test]
fn very_long_timeouts_do_not_wrap() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let idle = Timer::after(Duration::MAX)?;
    let mut set = WaitSet::new()?;
    let in_set = Event::auto_reset()?;
    set.insert(0, &in_set)?;
    set.insert(1, &idle)?;
    let set_late = |event: &Event| {
        std::thread::sleep(ms(20));
        event.set()
    };
    // Cut to 32 bits of milliseconds or of seconds, the first two would be 1 ms and 0.
    let long = [ms((1 << 32) + 1), Duration::from_secs(1 << 32), Duration::MAX].map(Timeout::from);
    for timeout in long.into_iter().chain([Timeout::from_raw_millis(u32::MAX - 1)]) {
        for wait in BOTH_WAYS {
            for list in [&[event.handle()][..], &[idle.handle(), event.handle()]] {
                assert!(during(|| set_late(&event), || wait(list, timeout))?.unwrap().is(&event));
            }
        }
        assert_eq!(during(|| set_late(&in_set), || set.wait(timeout))?, Some(0));
    }
    Ok(())
}

#[test]
fn zero_and_past_deadlines_look_once() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let task = Task::new();
    for timeout in [ZERO, Instant::now().into(), Some(ms(0)).into(), Timeout::from_raw_millis(0)] {
        event.set()?;
        assert!(event.wait(timeout)? && !event.wait(timeout)?);
        event.set()?;
        assert!(matches!(task.poll(&mut event.wait_async(timeout)), Poll::Ready(Ok(true))));
        assert!(matches!(task.poll(&mut event.wait_async(timeout)), Poll::Ready(Ok(false))));
    }
    Ok(())
}

#[test]
fn an_async_timeout_runs_from_the_call() -> Result {
    let event = Event::new()?;
    let mut set = WaitSet::<u8>::new()?;
    let mut wait = event.wait_async(ms(10));
    let mut set_wait = set.wait_async(ms(10));
    std::thread::sleep(ms(11));
    assert!(matches!(Task::new().poll(&mut wait), Poll::Ready(Ok(false))));
    assert!(matches!(Task::new().poll(&mut set_wait), Poll::Ready(Ok(None))));
    Ok(())
}

#[test]
fn waits_that_share_a_thread_keep_their_own_timeouts() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let patient = Task::new();
    let long: Vec<_> = (0..70).map(|_| patient.start(event.wait_async(ms(999_999)))).collect();
    let start = Instant::now();
    let deadlines = (0..100).rev().map(|step| start + ms(100 + step * 3));
    std::thread::scope(|scope| {
        for deadline in deadlines {
            let event = &event;
            scope.spawn(move || {
                assert!(!block_on(event.wait_async(deadline)).unwrap());
                assert!((deadline..deadline + GENEROUS).contains(&Instant::now()));
            });
        }
    });
    assert!(!patient.is_woken_within(ms(0)));
    drop(long);
    Ok(())
}

/// A pending wait for each task, and the deadline that they share. That is soon, unless the machine
/// stalls for so long that it passes before they have all started.
fn start_before_a_deadline<'a>(
    event: &'a Event,
    tasks: &[Task],
) -> (Vec<SourceFuture<'a>>, Instant) {
    let start = |lead| {
        let deadline = Instant::now() + lead;
        let mut waits: Vec<_> = tasks.iter().map(|_| event.wait_async(deadline)).collect();
        let are_pending =
            tasks.iter().zip(&mut waits).all(|(task, wait)| task.poll(wait).is_pending());
        assert!(are_pending || Instant::now() >= deadline, "a wait ended early");
        are_pending.then_some((waits, deadline))
    };
    start(ms(700)).or_else(|| start(GENEROUS)).unwrap()
}

#[test]
fn waits_with_the_very_same_deadline_all_time_out() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let tasks = [(); 10].map(|()| Task::new());
    let (waits, deadline) = start_before_a_deadline(&event, &tasks);
    std::thread::sleep(deadline.saturating_duration_since(Instant::now() + ms(700)));
    for (task, wait) in tasks.iter().zip(waits) {
        assert!(!task.finish(wait)? && Instant::now() >= deadline);
    }
    Ok(())
}

#[test]
fn raw_milliseconds_end_at_infinite() {
    assert_eq!(Timeout::from_raw_millis(u32::MAX), Timeout::INFINITE);
    assert_eq!(Timeout::from_raw_millis(u32::MAX - 1), ms(0xFFFF_FFFE).into());
}

#[test]
fn an_async_wait_looks_once_more_when_its_time_has_run_out() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let task = Task::new();
    let (mut waits, deadline) = start_before_a_deadline(&event, std::slice::from_ref(&task));
    let mut wait = waits.remove(0);
    std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
    task.await_wake();
    event.set()?;
    assert_eq!(task.poll(&mut wait)?, std::task::Poll::Ready(true));
    Ok(())
}
