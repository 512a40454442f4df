//! The rows that are the same on both systems.

use std::io;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, poll_once};
use waitany::{Event, Timer, WaitSet, Waitable, wait_for_handles_async};

use crate::cycle::{Flag, handles, set_of};
use crate::table::{Run, compare, is_wanted, with_activity};
use crate::{heap, os};

pub fn run() -> io::Result<()> {
    by_size("Insert, by set size", 200, |times, events, set| Ok(churn(times, events, set)?.1))?;
    by_size("Remove, by set size", 200, |times, events, set| Ok(churn(times, events, set)?.0))?;
    idleness_and_memory()
}

fn by_size(
    title: &str,
    times: u32,
    work: fn(u32, &[Event], &mut WaitSet<usize>) -> io::Result<Duration>,
) -> io::Result<()> {
    if !is_wanted(title) {
        return Ok(());
    }
    let mut runs = Vec::new();
    for &size in os::SET_SIZES {
        let events = Event::many(size)?;
        let mut set = set_of(&events)?;
        runs.push((size.to_string(), move |times: u32| work(times, &events, &mut set)));
    }
    let mut contenders: Vec<_> =
        runs.iter_mut().map(|(name, run)| (&**name, run as Run<'_>)).collect();
    compare(title, times, &mut contenders)
}

/// The time to remove random entries, and to insert them again. After each step the set is armed.
fn churn(
    times: u32,
    events: &[Event],
    set: &mut WaitSet<usize>,
) -> io::Result<(Duration, Duration)> {
    let mut cx = Context::from_waker(Waker::noop());
    let mut removing = Duration::ZERO;
    let mut inserting = Duration::ZERO;
    for _ in 0..times {
        let key = fastrand::usize(..events.len());
        let start = Instant::now();
        assert!(set.remove(&key)? && set.poll_wait(&mut cx).is_pending());
        let middle = Instant::now();
        set.insert(key, &events[key])?;
        assert!(set.poll_wait(&mut cx).is_pending());
        removing += middle - start;
        inserting += middle.elapsed();
    }
    Ok((removing, inserting))
}

fn idleness_and_memory() -> io::Result<()> {
    if !is_wanted("Idle, memory") {
        return Ok(());
    }
    // The threads of earlier rows have to end first.
    let sleep = |seconds: u64| with_activity(|| thread::sleep(Duration::from_secs(seconds))).1;
    sleep(6);
    let sleep_alone = sleep(1);
    let events = Event::many(10_000)?;
    let timer = Timer::after(Duration::from_secs(999))?;
    let list = [&handles(&events[..63])[..], &[timer.handle()]].concat();
    let mut wait = wait_for_handles_async(&list, None);
    assert!(block_on(poll_once(&mut wait)).is_none());
    sleep(1);
    let wake_ups =
        sleep(2).zip(sleep_alone).map_or("?".into(), |(all, own)| (all - own).to_string());
    println!("| Pending wait, idle for 2 s | waitany | | | {wake_ups} |");
    drop(wait);

    let before = heap::heap_bytes();
    let mut set = set_of(&events)?;
    set.wait(Duration::from_millis(1))?;
    println!(
        "| Heap for each entry of 10,000 | waitany | {} bytes | | |",
        (heap::heap_bytes() - before) / 10_000
    );
    Ok(())
}
