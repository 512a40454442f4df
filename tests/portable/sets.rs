//! Sets: any size, fair and level-triggered.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};

use waitany::*;

use crate::support::*;

/// Leaves a wait pending, so that the set takes or notes the signals that come next.
fn arm(set: &mut WaitSet<usize>) {
    assert_eq!(set.wait(ms(1)).unwrap(), None);
    assert!(set.poll_wait(&mut Task::new().context()).is_pending());
}

#[test]
fn entries_at_every_boundary_are_reported() -> Result {
    let _watchdog = watchdog();
    for size in [1, 63, 64, 65, 200, 10_000] {
        let events = auto_events(size);
        let mut set = set_of(&events);
        assert_eq!((set.len(), set.is_empty()), (size, false));
        let keys: BTreeSet<usize> = (0..size).step_by(64).chain([size - 1]).collect();
        for &key in &keys {
            events[key].set()?;
            assert_eq!(set.wait(None)?, Some(key));
            let task = Task::new();
            let pending = task.start(set.wait_async(None));
            events[key].set()?;
            assert_eq!(task.finish(pending)?, Some(key));
        }
        keys.iter().try_for_each(|&key| events[key].set())?;
        let seen: Vec<usize> = std::iter::from_fn(|| set.wait(ZERO).unwrap()).collect();
        assert_eq!((seen.len(), seen.into_iter().collect()), (keys.len(), keys));
    }
    Ok(())
}

#[test]
fn signaled_entries_take_turns() -> Result {
    let _watchdog = watchdog();
    let events = manual_events(200);
    events.iter().try_for_each(Event::set)?;
    let mut set = set_of(&events);
    for timeout in [Timeout::INFINITE, ZERO, Timeout::INFINITE] {
        for key in 0..200 {
            assert_eq!(set.wait(timeout)?, Some(key));
        }
    }
    Ok(())
}

#[test]
fn a_served_entry_goes_to_the_back() -> Result {
    let _watchdog = watchdog();
    let timers = [(); 3].map(|()| Timer::after(ms(1_000_000)).unwrap());
    let mut set = set_of(&timers);
    timers[0].set(ZERO)?;
    assert_eq!(set.wait(ZERO)?, Some(0));
    timers.iter().try_for_each(|timer| timer.set(ZERO))?;
    for key in [1, 2, 0, 1] {
        assert_eq!(set.wait(ZERO)?, Some(key));
    }
    Ok(())
}

#[test]
fn an_entry_whose_signal_has_lapsed_keeps_its_turn() -> Result {
    let _watchdog = watchdog();
    let events = manual_events(2);
    let task = Task::new();
    let mut set = set_of(&events);
    assert!(set.poll_wait(&mut task.context()).is_pending());
    events[0].set()?;
    task.await_wake();
    events[0].reset()?;
    assert_eq!(set.wait(ms(5))?, None);
    events.iter().try_for_each(Event::set)?;
    assert_eq!(set.wait(ZERO)?, Some(0));
    Ok(())
}

#[test]
fn an_entry_that_is_always_signaled_starves_no_other() -> Result {
    let _watchdog = watchdog();
    // Up to 256 entries the turns are strict. A bigger set may give the greedy one a short run.
    for (size, patience) in [(2, 1), (64, 1), (200, 1), (1000, 1000 / 8)] {
        let events = manual_events(size);
        let mut set = set_of(&events);
        arm(&mut set);
        events[0].set()?;
        for key in [size - 1, size / 2, 1].repeat(5) {
            assert_eq!(set.wait(None)?, Some(0));
            events[key].set()?;
            assert!((0..patience).any(|_| set.wait(None).unwrap() == Some(key)), "{key} of {size}");
            events[key].reset()?;
        }
    }
    Ok(())
}

#[test]
fn sources_of_every_kind_take_turns() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(b"x")?;
    let event = Event::new()?;
    event.set()?;
    let sources: [Box<dyn Waitable>; 5] = [
        Box::new(Input::new(std::fs::File::open(os::NULL_DEVICE)?)?),
        Box::new(Input::new(reader)?),
        Box::new(event),
        Box::new(Timer::after(ms(0))?),
        Box::new(Semaphore::new(99, 99)?),
    ];
    let mut set = set_of(&sources);
    for turn in 0..20 {
        assert_eq!(set.wait(ZERO)?, Some(turn % 5));
    }
    Ok(())
}

#[test]
fn nothing_comes_stale() -> Result {
    let _watchdog = watchdog();
    let first = Event::new()?;
    let event = Event::new()?;
    let timer = Timer::after(ms(1_000_000))?;
    let (reader, mut writer) = std::io::pipe()?;
    let input = Input::new(reader)?;
    let mut set = set_of(&[first.handle(), event.handle(), timer.handle(), input.handle()]);
    for serve_first in [true, false] {
        arm(&mut set);
        if serve_first {
            first.set()?;
        }
        event.set()?;
        timer.set(ZERO)?;
        writer.write_all(b"x")?;
        std::thread::sleep(ms(10));
        if serve_first {
            assert_eq!(set.wait(None)?, Some(0));
        }
        first.reset()?;
        event.reset()?;
        timer.tick()?;
        input.try_read(&mut [0])?;
        assert_eq!(set.wait(ms(5))?, None);
    }
    event.set()?;
    assert_eq!(set.wait(None)?, Some(1));
    Ok(())
}

#[test]
fn a_removed_key_never_comes_and_its_signal_is_given_back() -> Result {
    let _watchdog = watchdog();
    let events = auto_events(130);
    let mut set = set_of(&events);
    arm(&mut set);
    events.iter().try_for_each(Event::set)?;
    let served = set.wait(None)?.unwrap();
    let (gone, kept): (Vec<usize>, _) =
        (0..130).filter(|&key| key != served).partition(|key| key % 3 != 0);
    for key in &gone {
        assert!(set.contains(key) && set.remove(key)? && !set.remove(key)? && !set.contains(key));
        assert!(events[*key].wait(ZERO)?);
    }
    assert_eq!(set.len(), 130 - gone.len());
    // Newcomers take over the places of those that left, but not their signals.
    let newcomers = auto_events(100);
    (1000..).zip(&newcomers).try_for_each(|(key, event)| set.insert(key, event))?;
    gone.iter().try_for_each(|&key| events[key].set())?;
    let mut seen: Vec<usize> = std::iter::from_fn(|| set.wait(ZERO).unwrap()).collect();
    seen.sort_unstable();
    assert_eq!(seen, kept);
    Ok(())
}

#[test]
fn a_place_that_is_used_again_inherits_nothing() -> Result {
    let _watchdog = watchdog();
    let old = Semaphore::new(0, 9)?;
    let new = Semaphore::new(0, 9)?;
    let mut set = set_of(&[&old]);
    arm(&mut set);
    old.release(1)?;
    set.remove(&0)?;
    set.insert(0, &new)?;
    assert_eq!(set.wait(ms(2))?, None);
    new.release(1)?;
    assert_eq!((set.wait(ZERO)?, set.wait(ZERO)?), (Some(0), None));
    drop(set);
    assert_eq!((drain(&old), drain(&new)), (1, 0));
    Ok(())
}

#[test]
fn dropping_a_set_gives_back_all_that_it_took() -> Result {
    let _watchdog = watchdog();
    for serve_one in [false, true] {
        let semaphores: Vec<_> = (0..200).map(|_| Semaphore::new(0, 9).unwrap()).collect();
        let mut set = set_of(&semaphores);
        arm(&mut set);
        semaphores.iter().try_for_each(|semaphore| semaphore.release(2).map(drop))?;
        std::thread::sleep(ms(20));
        let served = if serve_one { set.wait(None)? } else { None };
        drop(set);
        for (key, semaphore) in semaphores.iter().enumerate() {
            assert_eq!(drain(semaphore), if served == Some(key) { 1 } else { 2 });
        }
    }
    Ok(())
}

#[test]
fn remove_gives_back_to_a_semaphore_that_is_full_again() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 1)?;
    let task = Task::new();
    let mut set = set_of(&[&semaphore]);
    assert!(set.poll_wait(&mut task.context()).is_pending());
    semaphore.release(1)?;
    task.await_wake();
    semaphore.release(1)?;
    assert!(set.remove(&0)?);
    assert!(set.is_empty() && !set.contains(&0));
    assert_eq!((set.wait(ZERO)?, drain(&semaphore)), (None, 2));
    Ok(())
}

#[test]
fn a_key_in_use_is_refused_and_nothing_changes() -> Result {
    let first = Semaphore::new(1, 1)?;
    let second = Semaphore::new(1, 1)?;
    let mut set = set_of(&[&first]);
    assert_error(set.insert(0, &second), ErrorKind::AlreadyExists, &["key"]);
    assert_eq!((set.len(), set.wait(ZERO)?, set.wait(ZERO)?), (1, Some(0), None));
    assert_eq!((drain(&first), drain(&second)), (0, 1));
    Ok(())
}

#[test]
fn a_source_may_be_dropped_while_a_set_holds_it() -> Result {
    let _watchdog = watchdog();
    let mut set = WaitSet::new()?;
    set.insert("semaphore", &Semaphore::new(1, 1)?)?;
    set.insert("event", &Event::new()?)?;
    let (reader, writer) = std::io::pipe()?;
    set.insert("input", &Input::new(reader)?)?;
    assert_eq!(set.wait(None)?, Some("semaphore"));
    set.insert("timer", &Timer::after(ms(5))?)?;
    assert_eq!(set.wait(None)?, Some("timer"));
    set.remove(&"timer")?;
    drop(writer);
    assert_eq!(set.wait(None)?, Some("input"));
    Ok(())
}

#[test]
fn one_source_may_be_under_several_keys_and_in_several_sets() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(1_000_000))?;
    let semaphore = Semaphore::new(0, 9)?;
    let list = [timer.handle(), timer.handle(), semaphore.handle(), semaphore.handle()];
    let mut sets = [set_of(&list), set_of(&list)];
    sets.iter_mut().for_each(arm);
    timer.set(ms(1))?;
    for set in &mut sets {
        assert_eq!((set.wait(None)?, set.wait(None)?), (Some(0), Some(1)));
        set.remove(&0)?;
        assert_eq!(set.wait(ZERO)?, Some(1));
    }
    timer.tick()?;
    semaphore.release(5)?;
    let served = sets.iter_mut().flat_map(|set| std::iter::from_fn(|| set.wait(ZERO).unwrap()));
    assert_eq!(served.count(), 5);
    Ok(())
}
