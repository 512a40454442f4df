//! Which handle a list reports, and what it takes.

use std::io::{ErrorKind, Write};
use std::task::Poll;

use waitany::*;

use crate::support::*;

type Wait = for<'a> fn(&[Handle<'a>], Timeout) -> Result<Option<Signaled<'a>>>;

pub const BOTH_WAYS: [Wait; 2] = [
    |handles, timeout| wait_for_handles(handles, timeout),
    |handles, timeout| block_on(wait_for_handles_async(handles, timeout)),
];

#[test]
fn every_index_is_reported_whether_signaled_before_or_during() -> Result {
    let _watchdog = watchdog();
    for count in [1, 2, 63, 64] {
        let events = auto_events(count);
        let list = handles(&events);
        for (index, event) in events.iter().enumerate() {
            let mut results = Vec::new();
            for wait in BOTH_WAYS {
                event.set()?;
                results.push(wait(&list, ZERO)?);
            }
            results.push(during(|| event.set(), || wait_for_handles(&list, None))?);
            let task = Task::new();
            let pending = task.start(wait_for_handles_async(&list, None));
            event.set()?;
            results.push(task.finish(pending)?);

            for first in results.into_iter().map(Option::unwrap) {
                assert_eq!((first.index(), first.handle()), (index, event.handle()));
                assert!(first.is(event) && !first.is_abandoned());
                assert_eq!(first.is(&events[0]), index == 0);
            }
            assert_eq!(wait_for_handles(&list, ZERO)?, None);
        }
    }
    Ok(())
}

#[test]
fn the_lowest_index_wins_and_only_it_is_taken() -> Result {
    let _watchdog = watchdog();
    for wait in BOTH_WAYS {
        let events = auto_events(64);
        [63, 5, 40].into_iter().try_for_each(|index| events[index].set())?;
        for expected in [Some(5), Some(40), Some(63), None] {
            assert_eq!(wait(&handles(&events), ZERO)?.map(|first| first.index()), expected);
        }
    }
    Ok(())
}

#[test]
fn the_lowest_index_wins_among_every_kind_of_source() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let semaphore = Semaphore::new(0, 1)?;
    let timer = Timer::after(ms(0))?;
    let idle = Timer::after(ms(1_000_000))?;
    let (reader, mut writer) = std::io::pipe()?;
    let input = Input::new(reader)?;
    writer.write_all(b"x")?;
    let mut child = child(&[]).spawn()?;
    let process = Process::from_child(&mut child)?;
    child.wait()?;

    let all =
        [event.handle(), timer.handle(), semaphore.handle(), input.handle(), process.handle()];
    for (wait, timeout) in BOTH_WAYS.into_iter().flat_map(|w| [(w, ZERO), (w, Timeout::INFINITE)]) {
        for start in 0..all.len() {
            event.set()?;
            semaphore.release(1)?;
            let list = [&[idle.handle()], &all[start..], &all[..start]].concat();
            assert_eq!(wait(&list, timeout)?.unwrap().index(), 1, "starting at {start}");
            assert_eq!(event.wait(ZERO)?, start != 0);
            assert_eq!(semaphore.wait(ZERO)?, start != 2);
        }
    }
    Ok(())
}

#[test]
fn each_kind_of_source_ends_a_mixed_wait() -> Result {
    let _watchdog = watchdog();
    for wait in BOTH_WAYS {
        let event = Event::auto_reset()?;
        let timer = Timer::after(ms(1_000_000))?;
        let (reader, writer) = std::io::pipe()?;
        let input = Input::new(reader)?;
        let mut child = child(&["sleep"]).spawn()?;
        let process = Process::from_child(&mut child)?;
        let list = [process.handle(), input.handle(), timer.handle(), event.handle()];
        let first = || wait(&list, Timeout::INFINITE).unwrap().unwrap().index();

        assert_eq!(wait(&list, ms(2).into())?, None);
        assert_eq!(during(|| event.set(), first), 3);
        assert_eq!(during(|| event.set(), first), 3);
        assert_eq!(during(|| timer.set(ms(1)), first), 2);
        timer.set(None)?;
        assert_eq!(during(|| (&writer).write_all(b"x"), first), 1);
        assert_eq!(input.try_read(&mut [0])?, 1);
        assert_eq!(during(|| child.kill(), first), 0);
        child.wait()?;
    }
    Ok(())
}

#[test]
fn of_two_events_set_during_one_wait_one_stays_set() -> Result {
    let _watchdog = watchdog();
    let events = auto_events(2);
    for wait in BOTH_WAYS.repeat(50) {
        let set_both = || events.iter().rev().try_for_each(Event::set);
        let first = during(set_both, || wait(&handles(&events), Timeout::INFINITE))?.unwrap();
        assert!(!events[first.index()].wait(ZERO)?);
        assert!(events[1 - first.index()].wait(ZERO)?);
    }
    Ok(())
}

#[test]
fn a_handle_listed_twice_is_taken_once() -> Result {
    let _watchdog = watchdog();
    let idle = Event::new()?;
    let semaphore = Semaphore::new(0, 9)?;
    let list = [idle.handle(), idle.handle(), semaphore.handle(), semaphore.handle()];
    for wait in BOTH_WAYS {
        semaphore.release(2)?;
        assert_eq!(wait(&list, ZERO)?.unwrap().index(), 2);
        assert_eq!(drain(&semaphore), 1);
        let first = during(|| semaphore.release(2).map(drop), || wait(&list, Timeout::INFINITE))?;
        assert!(first.unwrap().is(&semaphore));
        assert_eq!(drain(&semaphore), 1);
    }
    Ok(())
}

#[test]
fn an_empty_list_gives_none_at_once() -> Result {
    let _watchdog = watchdog();
    assert_eq!(wait_for_handles(&[], None)?, None);
    assert!(matches!(
        Task::new().poll(&mut wait_for_handles_async(&[], None)),
        Poll::Ready(Ok(None))
    ));
    Ok(())
}

#[test]
fn a_list_of_65_is_refused_and_takes_nothing() -> Result {
    let _watchdog = watchdog();
    assert_eq!(MAX_HANDLES, 64);
    let events = auto_events(65);
    let list = handles(&events);
    events[0].set()?;
    let refused = || wait_for_handles_async(&list, None);
    for result in [
        wait_for_handles(&list, None),
        block_on(refused()),
        refused().cancel(),
        block_on(refused().cancel_on(async {})),
    ] {
        assert_error(result, ErrorKind::InvalidInput, &["65", "64", "WaitSet"]);
    }
    assert!(events[0].wait(ZERO)?);
    Ok(())
}

#[test]
fn polling_after_the_end_is_an_error_that_takes_nothing() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(3, 3)?;
    let mut wait = semaphore.wait_async(None);
    assert!(block_on(&mut wait)?);
    assert_error(block_on(&mut wait), ErrorKind::Other, &["polled again"]);
    assert!(!wait.cancel()?);
    assert_eq!(drain(&semaphore), 2);
    Ok(())
}
