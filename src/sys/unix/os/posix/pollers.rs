//! The two pollers. Each has one kqueue, and passes the descriptors that the kqueue rejects to a
//! `select`, which also lists the kqueue.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use rustix::io::Errno;

use super::READ;
use super::kqueue::{Queue, is_reported_late, suits_a_queue};
use super::select::{check_numbers, is_open, select};
use crate::sys::Deadline;
use crate::sys::sync::{Condvar, Mutex, lock, wait_until};
use crate::sys::unix::os::terms::{BATCH, Directions, NEITHER};

type Wanted = BTreeMap<RawFd, Directions>;

/// A set's poller, which is level-triggered.
pub(crate) struct Poller {
    queue: Arc<Queue>,
    queued: Wanted,
    selected: Wanted,
    /// The descriptors that the kqueue reports a moment late.
    late: BTreeSet<RawFd>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let queue: Arc<Queue> = Arc::new(Queue::new()?);
        Ok(Self { queue, queued: Wanted::new(), selected: Wanted::new(), late: BTreeSet::new() })
    }

    /// Always true: `select` accepts every kind of descriptor.
    pub(crate) fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        before: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        let fd: RawFd = fd.as_raw_fd();
        let suits = self.queued.remove(&fd).is_some() || before == NEITHER && suits_a_queue(fd);
        let is_queued: bool = suits && enqueue(&self.queue, fd, after, false);
        self.selected.remove(&fd);
        self.late.remove(&fd);
        if after != NEITHER {
            if is_queued { &mut self.queued } else { &mut self.selected }.insert(fd, after);
            if is_queued && is_reported_late(fd) {
                self.late.insert(fd);
            }
        }
        Ok(true)
    }

    /// Ends a `wait`.
    pub(crate) fn waker(&mut self) -> io::Result<Waker> {
        Ok(Arc::clone(&self.queue).into())
    }

    /// Reports all that are ready, except that it may miss those of `late`. It can return early
    /// with none.
    pub(crate) fn wait(
        &mut self,
        until: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        let most = 2 * self.queued.len() + 1;
        let mut dropped = Vec::<RawFd>::new();
        let waited = wait(&self.queue, &self.selected, most, until, |fd, ready, is_last| {
            if is_last {
                dropped.push(fd);
            }
            on_ready(fd, ready);
        });
        for (fd, wanted) in dropped.iter().filter_map(|fd| self.queued.remove_entry(fd)) {
            enqueue(&self.queue, fd, NEITHER, false);
            self.selected.insert(fd, wanted);
        }
        waited
    }

    /// Those that are ready, of the ones that a `wait` can miss for a moment.
    pub(crate) fn late(&self) -> io::Result<Vec<(RawFd, Directions)>> {
        if self.late.is_empty() {
            return Ok(Vec::new());
        }
        select(self.late.iter().map(|&fd| (fd, READ)), Some(Duration::ZERO))
    }
}

/// The reactor's poller. It reports a descriptor once for each `arm`, and other threads can
/// change it during a `wait`.
pub(crate) struct OneShotPoller {
    queue: Arc<Queue>,
    state: Mutex<State>,
    woke: Condvar,
}

struct State {
    selected: Wanted,
    due: Deadline,
    /// Odd while the thread is asleep, or about to be.
    steps: u64,
    /// Whether a `disarm` waits for the next step.
    is_awaited: bool,
}

impl OneShotPoller {
    /// `select` holds on to each file until it returns.
    pub(crate) const KEEPS_FILES_OPEN: bool = true;

    pub(crate) fn new() -> io::Result<Self> {
        let state = Mutex::new(State {
            selected: Wanted::new(),
            due: Deadline::Never,
            steps: 0,
            is_awaited: false,
        });
        Ok(Self { queue: Arc::new(Queue::new()?), state, woke: Condvar::new() })
    }

    pub(crate) fn arm(&self, fd: RawFd, wanted: Directions) -> io::Result<()> {
        if !(suits_a_queue(fd) && enqueue(&self.queue, fd, wanted, true)) {
            let mut state = lock(&self.state);
            state.selected.insert(fd, wanted);
            self.interrupt(&state);
        }
        Ok(())
    }

    /// Waits for the thread to leave `select`, so that a close which follows takes effect. What is
    /// in the queue stays there. That does not keep it open, and reports it at most once more.
    pub(crate) fn disarm(&self, fd: RawFd) {
        let mut state = lock(&self.state);
        if state.selected.remove(&fd).is_some() && self.interrupt(&state) {
            let steps: u64 = state.steps;
            state.is_awaited = true;
            drop(wait_until(&self.woke, state, Deadline::Never, |now| now.steps != steps));
        }
    }

    /// Once `due` has passed, every `wait` returns at once, until this is called again.
    pub(crate) fn wake_at(&self, due: Deadline) {
        let mut state = lock(&self.state);
        state.due = due;
        self.interrupt(&state);
    }

    /// Ends the thread's sleep. Returns false if it is awake.
    fn interrupt(&self, state: &State) -> bool {
        let is_asleep: bool = state.steps % 2 == 1;
        if is_asleep {
            self.queue.wake_by_ref();
        }
        is_asleep
    }

    pub(crate) fn wait(&self, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
        let mut state = lock(&self.state);
        let selected: Wanted = state.selected.clone();
        let due: Deadline = state.due;
        state.steps += 1;
        drop(state);
        let on_ready = |fd: RawFd, directions: Directions, _| ready.push((fd, directions));
        let mut waited = check_numbers(selected.keys().copied())
            .and_then(|()| wait(&self.queue, &selected, BATCH, due, on_ready));

        let mut state = lock(&self.state);
        state.steps += 1;
        if std::mem::take(&mut state.is_awaited) {
            self.woke.notify_all();
        }
        // A descriptor was closed under a forgotten wait. Reporting it takes it off the list.
        if waited.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::BADF))
            && !selected.is_empty()
            && is_open(self.queue.number())
        {
            ready.extend(selected.keys().filter(|&&fd| !is_open(fd)).map(|&fd| (fd, [true; 2])));
            waited = Ok(());
        }
        for (fd, _) in ready.iter() {
            state.selected.remove(fd);
        }
        waited
    }
}

/// Returns false if the kqueue rejects the descriptor, which is then not in it at all.
fn enqueue(queue: &Queue, fd: RawFd, wanted: Directions, is_one_shot: bool) -> bool {
    queue
        .watch(fd, wanted, is_one_shot)
        .inspect_err(|_| _ = queue.watch(fd, NEITHER, false))
        .is_ok()
}

/// As [`Queue::wait`], and for `selected` as well.
fn wait(
    queue: &Queue,
    selected: &Wanted,
    most: usize,
    until: Deadline,
    mut on_ready: impl FnMut(RawFd, Directions, bool),
) -> io::Result<()> {
    if selected.is_empty() {
        return queue.wait(most, until.next_sleep(), on_ready);
    }
    let wanted = selected.iter().map(|(&fd, &wanted)| (fd, wanted));
    for (fd, ready) in select(wanted.chain([(queue.number(), READ)]), until.next_sleep())? {
        match fd == queue.number() {
            true => queue.wait(most, Some(Duration::ZERO), &mut on_ready)?,
            false => on_ready(fd, ready, false),
        }
    }
    Ok(())
}
