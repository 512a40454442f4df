//! The Windows back end: the pool, groups and filters, on a model of the kernel.

use std::io;
use std::task::Waker;

use super::{Task, final_count, released_soon};
use crate::sys::contract::{BackgroundWait, Finding};
use crate::sys::sync::explore;
use crate::sys::windows::kernel::{RULES, Rules};
use crate::sys::{Background, Deadline, Latch, Wakeups};
use crate::*;

const PREEMPTIONS: usize = 2;

/// Runs a scenario with its waits on threads of their own, and on one that they must share.
pub fn check(scenario: fn() -> io::Result<()>) {
    check_with_threads(1, scenario);
    check_with_threads(2, scenario);
}

/// Runs it in both orders that Win32 allows for an APC and a signal that are pending together.
pub fn check_with_threads(most_threads: usize, scenario: fn() -> io::Result<()>) {
    for apc_beats_signal in [true, false] {
        RULES.set(Rules { apc_beats_signal, most_threads });
        explore(PREEMPTIONS, scenario);
    }
}

/// A source that is signaled while it is set: here, a filter.
pub struct Level(Latch);

impl Level {
    pub fn new() -> io::Result<Self> {
        Latch::new().map(Self)
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::new(self.0.object())
    }

    pub fn set(&self, is_signaled: bool) {
        if is_signaled { self.0.raise(&mut Wakeups::default()) } else { self.0.clear() }
    }
}

#[test]
fn a_job_that_times_out_takes_the_signal_or_leaves_it() {
    check(|| {
        let idle = Semaphore::new(0, 9)?;
        let mut neighbour = idle.wait_async(None);
        assert!(Task::default().poll(&mut neighbour).is_pending());
        let semaphore = released_soon()?;
        let task = Task::default();
        let (mut job, _) =
            Background::start(&[semaphore.handle()], Vec::new(), Deadline::Now, &task.waker())?;
        task.await_wake();
        assert!(job.poll(Waker::noop()).is_ready());
        let taken = matches!(job.stop()?, Some((0, Finding::Taken)));
        assert_eq!(usize::from(taken) + final_count(&semaphore), 1);
        assert!(Task::default().poll(&mut neighbour).is_pending());
        Ok(())
    });
}
