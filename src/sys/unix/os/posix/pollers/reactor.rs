use std::collections::BTreeMap;
use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::task::Wake;

use rustix::io::Errno;

use super::super::is_open;
use super::super::select::FdSets;
use super::{Notifier, Queue, enqueue, requests};
use crate::sys::Deadline;
use crate::sys::sync::{Condvar, Mutex, MutexGuard, lock, wait_until};
use crate::sys::unix::os::terms::Directions;

/// The reactor's poller. It reports a descriptor once for each `arm`, and other threads can
/// change it during a `wait`.
pub(crate) struct OneShotPoller {
    state: Mutex<State>,
    notifier: Arc<Notifier>,
    left_select: Condvar,
}

struct State {
    selected: BTreeMap<RawFd, Directions>,
    queue: Option<Arc<Queue>>,
    due: Deadline,
    /// Odd while the thread is in `select`, or about to be.
    steps: u64,
    /// The queue, while the thread sleeps in that alone, or is about to.
    asleep_in: Option<Arc<Queue>>,
}

impl OneShotPoller {
    /// `select` holds on to each file until it returns.
    pub(crate) const KEEPS_FILES_OPEN: bool = true;

    pub(crate) fn new() -> io::Result<Self> {
        let state = Mutex::new(State {
            selected: BTreeMap::new(),
            queue: None,
            due: Deadline::Never,
            steps: 0,
            asleep_in: None,
        });
        Ok(Self { state, notifier: Notifier::new()?, left_select: Condvar::new() })
    }

    pub(crate) fn arm(&self, fd: RawFd, wanted: Directions) -> io::Result<()> {
        let mut state = lock(&self.state);
        let had_queue = state.queue.is_some();
        let is_queued = enqueue(&mut state.queue, fd, wanted, true);
        if !is_queued {
            state.selected.insert(fd, wanted);
        }
        if !(is_queued && had_queue) {
            self.interrupt(&mut state);
        }
        Ok(())
    }

    /// Waits for the thread to leave `select`, so that a close which follows takes effect. A socket
    /// stays in the queue, which does not keep it open, and reports it at most once more.
    pub(crate) fn disarm(&self, fd: RawFd) {
        let mut state = lock(&self.state);
        if state.selected.remove(&fd).is_some() && self.interrupt(&mut state) {
            let steps = state.steps;
            drop(wait_until(&self.left_select, state, Deadline::Never, |now| now.steps != steps));
        }
    }

    /// Once `due` has passed, every `wait` returns at once, until this is called again.
    pub(crate) fn wake_at(&self, due: Deadline) {
        let mut state = lock(&self.state);
        state.due = due;
        self.interrupt(&mut state);
    }

    /// Ends the thread's sleep. True if that is a `select`.
    fn interrupt(&self, state: &mut State) -> bool {
        state.asleep_in.take().into_iter().for_each(Wake::wake);
        let is_in_select = state.steps % 2 == 1;
        if is_in_select {
            self.notifier.notify();
        }
        is_in_select
    }

    pub(crate) fn wait(&self, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
        let mut state = lock(&self.state);
        let Some(queue) = state.queue.clone().filter(|_| state.selected.is_empty()) else {
            return self.select(state, ready);
        };
        let due: Deadline = state.due;
        state.asleep_in = Some(Arc::clone(&queue));
        drop(state);
        let fetched = fetch(&queue, due, ready);
        lock(&self.state).asleep_in = None;
        fetched
    }

    fn select(
        &self,
        mut state: MutexGuard<'_, State>,
        ready: &mut Vec<(RawFd, Directions)>,
    ) -> io::Result<()> {
        let (queue, due) = (state.queue.clone(), state.due);
        let wanted = state.selected.iter().map(|(&fd, &wanted)| (fd, wanted));
        let sets = FdSets::of(requests(wanted, queue.as_deref(), Some(&self.notifier)));
        state.steps += 1;
        drop(state);
        let selected = sets.and_then(|mut sets| sets.select(due.next_sleep()).map(|()| sets));

        let mut state = lock(&self.state);
        state.steps += 1;
        self.left_select.notify_all();
        let mut own = requests([].into_iter(), queue.as_deref(), Some(&self.notifier));
        let mut is_ours_open = || own.all(|(fd, _)| is_open(fd));
        let answer_for: &dyn Fn(RawFd) -> Directions = match &selected {
            Ok(sets) => {
                if sets.is_readable(&self.notifier) {
                    self.notifier.clear();
                }
                if let Some(queue) = queue.as_deref().filter(|queue| sets.is_readable(queue)) {
                    fetch(queue, Deadline::Now, ready)?;
                }
                &|fd| sets.get(fd)
            }
            // A descriptor was closed under a forgotten wait. Reporting it takes it off the list.
            Err(error) if Errno::from_io_error(error) == Some(Errno::BADF) && is_ours_open() => {
                &|fd| [!is_open(fd); 2]
            }
            Err(_) => return selected.map(drop),
        };
        state.selected.retain(|&fd, _| {
            let answer = answer_for(fd);
            ready.extend((answer != [false; 2]).then_some((fd, answer)));
            answer == [false; 2]
        });
        Ok(())
    }
}

fn fetch(queue: &Queue, until: Deadline, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
    let on_ready = |fd: RawFd, directions: Directions| ready.push((fd, directions));
    queue.wait([].into_iter(), until.next_sleep(), on_ready).map(drop)
}
