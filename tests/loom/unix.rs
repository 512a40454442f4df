//! The Unix back end: the lines of counters, timers, and the reactor's hand-off.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use super::Task;
use crate::sys::sync::{explore, spawn_foreground};
use crate::sys::unix::os::system;
use crate::*;

const PREEMPTIONS: usize = 5;

pub fn check(scenario: fn() -> io::Result<()>) {
    explore(PREEMPTIONS, scenario);
}

pub fn check_with_threads(_: usize, scenario: fn() -> io::Result<()>) {
    check(scenario);
}

/// A source that is signaled while it is set: here, a descriptor.
pub struct Level(File);

impl Level {
    pub fn new() -> io::Result<Self> {
        File::open("/dev/null").map(Self)
    }

    pub fn handle(&self) -> Handle<'_> {
        self.0.as_fd().into()
    }

    pub fn set(&self, is_signaled: bool) {
        system::set_readable(is_signaled);
    }
}

#[test]
fn a_pulse_reaches_a_wait_that_is_in_line() {
    check(|| {
        let event = Event::new()?;
        let task = Task::default();
        let mut wait = event.wait_async(None);
        assert!(task.poll(&mut wait).is_pending());
        let same = event.clone();
        spawn_foreground(move || same.set().and_then(|()| same.reset()).unwrap());
        assert!(task.finish(wait)?);
        Ok(())
    });
}

#[test]
fn a_look_never_passes_over_an_earlier_signal() {
    check(|| {
        let events = [Event::new()?, Event::new()?];
        let same = events.clone();
        spawn_foreground(move || {
            let first = wait_for_handles(&same.each_ref().map(Waitable::handle), Timeout::ZERO);
            assert!(first.unwrap().is_none_or(|first| first.index() == 0));
        });
        events.iter().try_for_each(Event::set)
    });
}

fn due_soon() -> io::Result<Timer> {
    let timer = Timer::after(std::time::Duration::MAX)?;
    let same = timer.clone();
    spawn_foreground(move || same.set(Timeout::ZERO).unwrap());
    Ok(timer)
}

fn set_with(timer: &Timer) -> io::Result<WaitSet<()>> {
    let mut set = WaitSet::new()?;
    set.insert((), timer).map(|()| set)
}

#[test]
fn a_timer_that_moves_reaches_a_blocking_wait() {
    check(|| due_soon()?.wait(None).map(drop));
    check(|| set_with(&due_soon()?)?.wait(None).map(drop));
}

#[test]
fn a_timer_that_moves_reaches_an_async_wait() {
    explore(3, || Task::default().finish(due_soon()?.wait_async(None)).map(drop));
    explore(3, || Task::default().finish(set_with(&due_soon()?)?.wait_async(None)).map(drop));
}
