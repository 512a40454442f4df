//! The threads that wait on behalf of futures and sets.
//!
//! A job is one wait for up to 64 objects. A waiter thread puts all of its jobs into one
//! alertable kernel wait, which takes exactly one signal. Only the waiter can end a job that is
//! in the kernel, since only it learns whether that job's signal was taken.

mod state;
mod waiter;

use std::io;
use std::os::windows::io::BorrowedHandle;
use std::sync::Arc;
use std::task::{Poll, Waker};

pub(crate) use self::state::Sharing;
use self::state::{Outcome, POOL, Record};
pub(crate) use self::waiter::KeepAlive;
use super::object::OwnedObject;
use crate::sys::sync::{lock, wait_until};
use crate::sys::windows::kernel::{self, handle::value};
use crate::sys::{Deadline, Sleeper, Wakeups, error};

/// Ends the jobs that wait for a manual-reset event which the caller is about to set, and gathers
/// their wakers. So those need not pass through a waiter thread.
pub(crate) fn announce(event: BorrowedHandle<'_>, wakeups: &mut Wakeups) {
    let is_event = |object: &OwnedObject| value(object.handle()) == value(event);
    for (_, record) in &mut lock(&POOL).jobs {
        if !record.is_finished() && !record.recalled {
            record.announced = record.objects.iter().position(is_event);
            wakeups.add(record.waker.take_if(|_| record.announced.is_some()));
        }
    }
}

/// The owner's end of a job. The owner stops it, and deals with the signal that it took.
pub(crate) struct Job {
    /// `None` once stopped.
    id: Option<usize>,
    objects: Arc<Vec<OwnedObject>>,
}

impl Job {
    /// `waker` is woken when an object is signaled, the deadline passes, or the wait fails.
    pub(crate) fn start(
        objects: Arc<Vec<OwnedObject>>,
        deadline: Deadline,
        waker: Sleeper,
        sharing: Sharing,
    ) -> io::Result<Self> {
        if kernel::process_is_exiting() {
            return Err(error::exiting());
        }
        let record = Record::new(Arc::clone(&objects), deadline, waker);
        let mut pool = lock(&POOL);
        let waiter = pool.find_waiter(record.load(), sharing, waiter::spawn)?;
        let id = pool.assign(record, waiter);
        let nudge = pool.waiters[waiter].nudge();
        drop(pool);
        nudge.send();
        Ok(Self { id: Some(id), objects })
    }

    pub(crate) fn objects(&self) -> &[OwnedObject] {
        &self.objects
    }

    /// Whether `stop` has something to report.
    pub(crate) fn is_finished(&self) -> bool {
        self.live_id().is_none_or(|id| lock(&POOL).jobs[id].is_finished())
    }

    /// The same. If it has none, `waker` replaces the last one.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        let Some(id) = self.live_id() else { return Poll::Ready(()) };
        // Dropping a waker runs the caller's code, so the unused one must outlive the lock.
        let mut spare = Some(Sleeper::task(waker));
        let mut pool = lock(&POOL);
        let record = &mut pool.jobs[id];
        if record.is_finished() {
            return Poll::Ready(());
        }
        std::mem::swap(&mut record.waker, &mut spare);
        Poll::Pending
    }

    /// Asks the job to end, without waiting for that, so that many can end side by side.
    pub(crate) fn recall(&self) {
        if let Some(id) = self.live_id() {
            let nudge = lock(&POOL).recall(id);
            nudge.send();
        }
    }

    /// Ends the job, and returns the index of the object whose signal it took. When this returns,
    /// no thread waits on its behalf. It never waits for a waker, so a waker may call it.
    pub(crate) fn stop(&mut self) -> Outcome {
        self.recall();
        let Some(id) = self.live_id() else { return Ok(None) };
        self.id = None;
        let mut pool = lock(&POOL);
        if pool.jobs[id].outcome.is_none() {
            let link = Arc::clone(&pool.waiters[pool.jobs[id].waiter].link);
            let answered = |pool: &state::Pool| pool.jobs[id].outcome.is_some();
            pool = wait_until(&link.answered, pool, Deadline::Never, answered);
        }
        let record = pool.jobs.remove(id);
        drop(pool);
        record.outcome.unwrap_or(Ok(None)).map(|index| index.or(record.announced))
    }

    /// In a process that is exiting, the waiters have been killed, and may have left the pool
    /// locked.
    fn live_id(&self) -> Option<usize> {
        self.id.filter(|_| !kernel::process_is_exiting())
    }
}
