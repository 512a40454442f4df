//! The two pollers. Each has its sockets in a kqueue, and gives the rest to `select`.

use std::collections::BTreeMap;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustix::io::Errno;

use super::Notifier;
use super::kqueue::Queue;
use super::select::{FdSets, is_open};
use crate::sys::sync::{Condvar, Mutex, lock, wait_until};
use crate::sys::unix::os::terms::{BATCH, Directions};
use crate::sys::{Deadline, Direction};

/// Puts a socket into the queue, which is made for the first one. False for any other descriptor,
/// and if the system refuses: `select` can watch a socket too.
fn enqueue(
    queue: &mut Option<Arc<Queue>>,
    fd: RawFd,
    wanted: Directions,
    is_one_shot: bool,
) -> bool {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the kernel checks the number, and fills in `status` if it succeeds.
    let is_socket = unsafe {
        libc::fstat(fd, status.as_mut_ptr()) == 0
            && status.assume_init().st_mode & libc::S_IFMT == libc::S_IFSOCK
    };
    if is_socket && queue.is_none() {
        *queue = Queue::new().ok().map(Arc::new);
    }
    is_socket && queue.as_ref().is_some_and(|queue| queue.watch(fd, wanted, is_one_shot).is_ok())
}

/// What `select` is to watch: `wanted`, and a poller's own descriptors.
fn requests(
    wanted: impl Iterator<Item = (RawFd, Directions)> + Clone,
    queue: Option<&Queue>,
    notifier: Option<&Notifier>,
) -> impl Iterator<Item = (RawFd, Direction)> + Clone {
    let own = [queue.map(AsFd::as_fd), notifier.map(AsFd::as_fd)];
    let own = own.map(|fd| Some((fd?.as_raw_fd(), [true, false])));
    wanted.chain(own.into_iter().flatten()).flat_map(|(fd, directions)| {
        let is_wanted = move |direction: &Direction| directions[*direction as usize];
        Direction::BOTH.into_iter().filter(is_wanted).map(move |direction| (fd, direction))
    })
}

/// A set's poller, which is level-triggered.
///
/// Its kqueue is not. There, a socket that was reported and then read would stay queued, and end
/// the next `select` for nothing. So we ask again about each socket that was ready the last time.
#[derive(Default)]
pub(crate) struct Poller {
    selected: BTreeMap<RawFd, Directions>,
    queued: BTreeMap<RawFd, Directions>,
    queue: Option<Arc<Queue>>,
    /// The sockets that the last wait found ready. Some may have left the queue since.
    were_ready: Vec<RawFd>,
    /// Made for the first blocking wait, unless the queue can do its job.
    notifier: Option<Arc<Notifier>>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self::default())
    }

    /// Always true: `select` refuses no kind of descriptor.
    pub(crate) fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        before: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        let fd = fd.as_raw_fd();
        let is_queued = match &self.queue {
            Some(queue) if self.queued.contains_key(&fd) => {
                queue.watch(fd, after, false).map(|()| true)?
            }
            _ => before == [false; 2] && enqueue(&mut self.queue, fd, after, false),
        };
        let wanted = if is_queued { &mut self.queued } else { &mut self.selected };
        match after {
            [false, false] => wanted.remove(&fd),
            _ => wanted.insert(fd, after),
        };
        self.notifier.take_if(|_| self.queue.is_some());
        Ok(true)
    }

    /// Ends a `wait`.
    pub(crate) fn waker(&mut self) -> io::Result<Waker> {
        if let Some(queue) = &self.queue {
            return Ok(Arc::clone(queue).into());
        }
        let notifier = self.notifier.take().map_or_else(Notifier::new, Ok)?;
        Ok(Arc::clone(self.notifier.insert(notifier)).into())
    }

    /// Reports all that are ready. It can return early with none.
    pub(crate) fn wait(
        &mut self,
        until: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        let (were_ready, queued) = (mem::take(&mut self.were_ready), &self.queued);
        let again = were_ready.iter().filter_map(|fd| Some((*fd, *queued.get(fd)?)));
        let mut report = |fd: RawFd, ready: Directions| {
            self.were_ready.extend(queued.contains_key(&fd).then_some(fd));
            on_ready(fd, ready);
        };
        let (queue, notifier) = (self.queue.as_deref(), self.notifier.as_deref());
        let waited = match queue.filter(|_| self.selected.is_empty()) {
            Some(queue) => fetch_all(queue, queued.len(), again, until.next_sleep(), report),
            None => {
                let selected = self.selected.iter().map(|(&fd, &wanted)| (fd, wanted));
                let mut sets = FdSets::of_open(requests(selected.chain(again), queue, notifier));
                sets.select(until.next_sleep()).and_then(|()| {
                    notifier.filter(|it| sets.is_readable(it)).inspect(|it| it.clear());
                    let is_entry =
                        |fd: &RawFd| self.selected.contains_key(fd) || queued.contains_key(fd);
                    sets.ready()
                        .filter(|(fd, _)| is_entry(fd))
                        .for_each(|(fd, ready)| report(fd, ready));
                    queue.filter(|it| sets.is_readable(it)).map_or(Ok(()), |queue| {
                        fetch_all(queue, queued.len(), [].into_iter(), Some(Duration::ZERO), report)
                    })
                })
            }
        };
        waited.inspect_err(|_| self.were_ready.extend(were_ready))
    }
}

/// One call, unless more than a batch is ready. Busy peers could keep the batches coming, so it
/// stops once there has been room for all sockets in both directions.
fn fetch_all(
    queue: &Queue,
    sockets: usize,
    again: impl Iterator<Item = (RawFd, Directions)>,
    timeout: Option<Duration>,
    mut on_ready: impl FnMut(RawFd, Directions),
) -> io::Result<()> {
    let mut count = queue.wait(again, timeout, &mut on_ready)?;
    for _ in 0..2 * sockets / BATCH {
        if count < BATCH {
            break;
        }
        count = queue.wait([].into_iter(), Some(Duration::ZERO), &mut on_ready)?;
    }
    Ok(())
}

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
            self.interrupt(&state);
        }
        Ok(())
    }

    /// Waits for the thread to leave `select`, so that a close which follows takes effect. A socket
    /// stays in the queue, which does not keep it open, and reports it at most once more.
    pub(crate) fn disarm(&self, fd: RawFd) {
        let mut state = lock(&self.state);
        if state.selected.remove(&fd).is_some() && self.interrupt(&state) {
            let steps = state.steps;
            drop(wait_until(&self.left_select, state, Deadline::Never, |now| now.steps != steps));
        }
    }

    /// Every `wait` returns at once from then on, until this is called again.
    pub(crate) fn wake_at(&self, due: Deadline) {
        let mut state = lock(&self.state);
        state.due = due;
        self.interrupt(&state);
    }

    /// True if the thread is in `select`.
    fn interrupt(&self, state: &State) -> bool {
        let is_in_select = state.steps % 2 == 1;
        if is_in_select {
            self.notifier.notify();
        }
        is_in_select
    }

    pub(crate) fn wait(&self, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
        let mut state = lock(&self.state);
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
                    let on_ready = |fd: RawFd, directions: Directions| ready.push((fd, directions));
                    queue.wait([].into_iter(), Some(Duration::ZERO), on_ready)?;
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
