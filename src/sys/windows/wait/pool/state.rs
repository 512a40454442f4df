//! Which job is with which waiter. One lock guards it all, and is never held during a wait or
//! while a waker is run, cloned or dropped.

use std::io;
use std::sync::Arc;

use slab::Slab;

use crate::sys::sync::{Condvar, LazyLock, Mutex};
use crate::sys::windows::kernel::Thread;
use crate::sys::windows::wait::object::OwnedObject;
use crate::sys::{Deadline, MAX_OBJECTS, Sleeper};

/// Up to this many waiters, a job gets one to itself: joining a busy one costs an interrupt.
const UNSHARED_WAITERS: usize = 4;

pub(super) static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

/// The index of the object whose signal was taken, or `None` after a timeout or a recall.
pub(super) type Outcome = io::Result<Option<usize>>;

/// Whose jobs a job may share a waiter with. A task's waker can block its waiter, and must not
/// delay a blocking wait that way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// It may wake a task, and only that task depends on it.
    WithTasks,
    /// It wakes no task.
    WithoutTasks,
    /// It may wake a task, or a blocking wait may come to depend on it.
    Never,
}

#[derive(Default)]
pub(super) struct Pool {
    pub(super) waiters: Slab<Waiter>,
    pub(super) jobs: Slab<Record>,
}

/// The pool's end of a job. It stays, and keeps its objects open, until the owner removes it.
pub(super) struct Record {
    pub(super) objects: Arc<Vec<OwnedObject>>,
    pub(super) deadline: Deadline,
    pub(super) waker: Option<Sleeper>,
    /// Has a meaning only until there is an outcome.
    pub(super) waiter: usize,
    pub(super) in_kernel: bool,
    pub(super) recalled: bool,
    /// It was part of a kernel wait that failed.
    pub(super) suspect: bool,
    /// The index of an object that is known to be signaled, although the waiter may not see it yet.
    pub(super) announced: Option<usize>,
    pub(super) outcome: Option<Outcome>,
}

impl Record {
    pub(super) fn new(objects: Arc<Vec<OwnedObject>>, deadline: Deadline, waker: Sleeper) -> Self {
        Self {
            objects,
            deadline,
            waker: Some(waker),
            waiter: 0,
            in_kernel: false,
            recalled: false,
            suspect: false,
            announced: None,
            outcome: None,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.outcome.is_some() || self.announced.is_some()
    }

    /// Its share of a waiter's 64 places. A job with only a deadline counts as one, so that no
    /// waiter has more than 64 jobs.
    pub(super) fn load(&self) -> usize {
        self.objects.len().max(1)
    }
}

pub(super) struct Waiter {
    pub(super) link: Arc<Link>,
    /// Oldest first, which is the order in which the kernel prefers their objects.
    pub(super) jobs: Vec<usize>,
    pub(super) phase: Phase,
    load: usize,
    /// The `Sharing` of its jobs, or of the jobs whose wakers it is running.
    sharing: Sharing,
    /// How many requests it has started that may still be pending.
    pub(super) requests: usize,
}

/// The ways to reach a waiter, for use after the lock is released.
pub(super) struct Link {
    thread: Thread,
    pub(super) has_work: Condvar,
    /// Notified when recalled jobs have their outcomes.
    pub(super) answered: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Asleep on `has_work`.
    Idle,
    /// In a kernel wait, or about to be.
    Waiting,
    /// Running wakers, which can take any time.
    Waking,
    /// Sure to read its jobs again without further prompting.
    Returning,
}

/// What makes a waiter read its jobs again.
#[must_use]
pub(super) enum Nudge {
    Needless,
    Notify(Arc<Link>),
    Interrupt(Arc<Link>),
}

impl Nudge {
    /// An interrupt can come late and end a later wait. That only costs the waiter one more kernel
    /// wait.
    pub(super) fn send(self) {
        match self {
            Self::Needless => {}
            Self::Notify(link) => link.has_work.notify_one(),
            Self::Interrupt(link) => link.thread.interrupt(),
        }
    }
}

impl Waiter {
    pub(super) fn nudge(&mut self) -> Nudge {
        let nudge = match self.phase {
            Phase::Idle => Nudge::Notify(Arc::clone(&self.link)),
            Phase::Waiting => Nudge::Interrupt(Arc::clone(&self.link)),
            Phase::Waking | Phase::Returning => return Nudge::Needless,
        };
        self.phase = Phase::Returning;
        nudge
    }
}

impl Pool {
    /// A waiter with room for `load` more handles. Those with the lowest numbers are preferred, so
    /// that the others stay idle and end.
    pub(super) fn find_waiter(
        &mut self,
        load: usize,
        sharing: Sharing,
        spawn: fn(usize) -> io::Result<Thread>,
    ) -> io::Result<usize> {
        let is_free = |waiter: &Waiter| waiter.load == 0 && waiter.phase != Phase::Waking;
        if let Some((id, waiter)) = self.waiters.iter_mut().find(|(_, waiter)| is_free(waiter)) {
            waiter.sharing = sharing;
            return Ok(id);
        }
        let suits = |waiter: &Waiter| waiter.sharing == sharing && sharing != Sharing::Never;
        let with_room = self.waiters.iter().filter(|(_, waiter)| waiter.load + load <= MAX_OBJECTS);
        let best = with_room.min_by_key(|(_, it)| (!suits(it), it.phase == Phase::Waking));
        match best.map(|(id, _)| id) {
            Some(id) if suits(&self.waiters[id]) && self.waiters.len() >= UNSHARED_WAITERS => {
                Ok(id)
            }
            // If no thread can be started, any waiter is better than none.
            best => self.add_waiter(sharing, spawn).or_else(|refused| best.ok_or(refused)),
        }
    }

    fn add_waiter(
        &mut self,
        sharing: Sharing,
        spawn: fn(usize) -> io::Result<Thread>,
    ) -> io::Result<usize> {
        let thread = spawn(self.waiters.vacant_key())?;
        let link = Arc::new(Link { thread, has_work: Condvar::new(), answered: Condvar::new() });
        let jobs = Vec::new();
        let phase = Phase::Returning;
        Ok(self.waiters.insert(Waiter { link, jobs, phase, load: 0, sharing, requests: 0 }))
    }

    pub(super) fn assign(&mut self, record: Record, waiter: usize) -> usize {
        self.waiters[waiter].load += record.load();
        let id = self.jobs.insert(Record { waiter, ..record });
        self.waiters[waiter].jobs.push(id);
        id
    }

    pub(super) fn recall(&mut self, id: usize) -> Nudge {
        let record = &mut self.jobs[id];
        if record.in_kernel {
            record.recalled = true;
            return self.waiters[record.waiter].nudge();
        }
        if record.outcome.is_none() {
            self.settle(id, Ok(None));
        }
        Nudge::Needless
    }

    /// Gives a job its outcome, and takes it off its waiter.
    pub(super) fn settle(&mut self, id: usize, outcome: Outcome) {
        let record = &mut self.jobs[id];
        record.outcome = Some(outcome);
        let waiter = &mut self.waiters[record.waiter];
        waiter.jobs.retain(|&job| job != id);
        waiter.load -= record.load();
    }
}
