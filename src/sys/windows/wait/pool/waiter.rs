//! What a waiter thread does.

use std::cell::Cell;
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::sync::Arc;

use super::state::{Outcome, POOL, Phase, Pool};
use crate::sys::deadline::IDLE_LIFE;
use crate::sys::error::copy_error;
use crate::sys::sync::{lock, per_thread, wait_until};
use crate::sys::windows::kernel::{Mode, Thread, Woken, process_is_exiting};
use crate::sys::windows::wait::list::List;
use crate::sys::{Deadline, Wakeups};

/// A shared wait can fail although each job's own check succeeds. After this many such failures in
/// a row, all of the jobs get the error, since more tries would be a busy loop.
const UNEXPLAINED_FAILURES: u32 = 8;

per_thread! {
    static THIS_WAITER: Cell<Option<usize>> = Cell::new(None);
}

/// Windows cancels a thread's pending requests when it ends. If a waker on a waiter starts one, this
/// keeps that waiter: otherwise each new waiter would start the request again, idle, and end.
pub(crate) struct KeepAlive(Option<usize>);

impl KeepAlive {
    pub(crate) fn this_thread() -> Self {
        Self(THIS_WAITER.with(Cell::get).inspect(|&id| lock(&POOL).waiters[id].requests += 1))
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        let Some(id) = self.0.filter(|_| !process_is_exiting()) else { return };
        let mut pool = lock(&POOL);
        let waiter = &mut pool.waiters[id];
        waiter.requests -= 1;
        if waiter.requests == 0 && waiter.phase == Phase::Idle {
            let nudge = waiter.nudge();
            drop(pool);
            nudge.send();
        }
    }
}

pub(super) fn spawn(id: usize) -> io::Result<Thread> {
    Thread::spawn("waitany-waiter", move || run(id))
}

fn run(id: usize) {
    THIS_WAITER.with(|this| this.set(Some(id)));
    let mut kernel_wait = KernelWait::default();
    let mut pool = lock(&POOL);
    let link = Arc::clone(&pool.waiters[id].link);
    loop {
        if pool.waiters[id].jobs.is_empty() {
            pool.waiters[id].phase = Phase::Idle;
            let nudged = |pool: &Pool| pool.waiters[id].phase != Phase::Idle;
            let is_kept = pool.waiters[id].requests > 0;
            let end = if is_kept { Deadline::Never } else { Deadline::after(IDLE_LIFE) };
            pool = wait_until(&link.has_work, pool, end, nudged);
            if !nudged(&pool) {
                pool.waiters.remove(id);
                return;
            }
            continue;
        }

        let (list, deadline) = kernel_wait.plan(&mut pool, id);
        pool.waiters[id].phase = Phase::Waiting;
        drop(pool);
        let woken = list.wait_once(deadline, Mode::Alertable);

        pool = lock(&POOL);
        let recalled = kernel_wait.jobs.iter().any(|&job| pool.jobs[job].recalled);
        let wakeups = kernel_wait.settle(&mut pool, woken, deadline);
        pool.waiters[id].phase = if wakeups.has_task() { Phase::Waking } else { Phase::Returning };
        drop(pool);
        if recalled {
            link.answered.notify_all();
        }
        wakeups.run();
        pool = lock(&POOL);
    }
}

/// One kernel wait.
#[derive(Default)]
struct KernelWait {
    /// The jobs in it. Their objects are listed one job after another.
    jobs: Vec<usize>,
    unexplained_failures: u32,
}

impl KernelWait {
    /// Normally all of the waiter's jobs. One that is suspect, or overdue, is checked by itself, so
    /// that the others can neither share its error nor put off its timeout.
    fn plan(&mut self, pool: &mut Pool, waiter: usize) -> (List<'static>, Deadline) {
        let all = &pool.waiters[waiter].jobs;
        let suspect = all.iter().find(|&&job| pool.jobs[job].suspect);
        let deadlines = all.iter().map(|job| (pool.jobs[*job].deadline, job));
        self.jobs.clear();
        let deadline = match (suspect, deadlines.min()) {
            (Some(&job), _) => {
                self.jobs.push(job);
                Deadline::Now
            }
            (None, Some((deadline, &job))) if deadline.has_passed() => {
                self.jobs.push(job);
                deadline
            }
            (None, earliest) => {
                self.jobs.extend(all);
                earliest.map_or(Deadline::Never, |(deadline, _)| deadline)
            }
        };

        let mut list = List::new();
        let objects = self.jobs.iter().flat_map(|&job| pool.jobs[job].objects.iter());
        for (place, object) in objects.enumerate() {
            // SAFETY: the list serves one wait, which follows. A job's record keeps its objects
            // open, and stays until it has an outcome. While `in_kernel`, only `settle` gives it one.
            list.push(place, unsafe {
                BorrowedHandle::borrow_raw(object.handle().as_raw_handle())
            });
        }
        for &job in &self.jobs {
            pool.jobs[job].in_kernel = true;
        }
        (list, deadline)
    }

    fn settle(&mut self, pool: &mut Pool, woken: io::Result<Woken>, deadline: Deadline) -> Wakeups {
        let alone = self.jobs.len() == 1;
        self.unexplained_failures = match (&woken, alone) {
            (Err(_), false) => self.unexplained_failures + 1,
            (Ok(_), true) if pool.jobs[self.jobs[0]].suspect => self.unexplained_failures,
            _ => 0,
        };
        let all_fail = alone || self.unexplained_failures >= UNEXPLAINED_FAILURES;

        let mut wakeups = Wakeups::default();
        let mut first_place = 0;
        for &job in &self.jobs {
            let record = &mut pool.jobs[job];
            let places = first_place..first_place + record.objects.len();
            first_place = places.end;
            let outcome: Option<Outcome> = match &woken {
                Ok(Woken::Object(winner)) if places.contains(&winner.index) => {
                    Some(Ok(Some(winner.index - places.start)))
                }
                _ if record.recalled => Some(Ok(None)),
                Ok(Woken::TimedOut) if record.deadline <= deadline && deadline.has_passed() => {
                    Some(Ok(None))
                }
                Err(error) if all_fail => Some(Err(copy_error(error))),
                _ => None,
            };
            record.in_kernel = false;
            record.suspect = woken.is_err();
            if let Some(outcome) = outcome {
                // The owner of a recalled job is waiting for it, and needs no wake.
                wakeups.add(record.waker.take_if(|_| !record.recalled));
                pool.settle(job, outcome);
            }
        }
        wakeups
    }
}
