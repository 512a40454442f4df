//! The two pollers, on `select`.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;

use rustix::io::Errno;

use super::Notifier;
use super::select::{FdSets, is_open};
use crate::sys::sync::{Condvar, Mutex, lock, wait_until};
use crate::sys::unix::os::terms::Directions;
use crate::sys::{Deadline, Direction};

fn sets_of(
    wanted: &BTreeMap<RawFd, Directions>,
    notifier: Option<&Notifier>,
) -> io::Result<FdSets> {
    let descriptors = wanted.iter().flat_map(|(&fd, directions)| {
        let is_wanted = move |direction: &Direction| directions[*direction as usize];
        Direction::BOTH.into_iter().filter(is_wanted).map(move |direction| (fd, direction))
    });
    let notifier = notifier.map(|notifier| (notifier.as_fd().as_raw_fd(), Direction::Read));
    FdSets::of(descriptors.chain(notifier))
}

fn answer(notifier: &Notifier, sets: &FdSets) {
    if sets.get(notifier.as_fd().as_raw_fd()) != [false; 2] {
        notifier.clear();
    }
}

/// A set's poller, which is level-triggered.
pub(crate) struct Poller {
    wanted: BTreeMap<RawFd, Directions>,
    /// Made for the first blocking wait.
    notifier: Option<Arc<Notifier>>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { wanted: BTreeMap::new(), notifier: None })
    }

    /// Always true: `select` refuses no kind of descriptor.
    pub(crate) fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        _before: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        match after {
            [false, false] => self.wanted.remove(&fd.as_raw_fd()),
            _ => self.wanted.insert(fd.as_raw_fd(), after),
        };
        Ok(true)
    }

    /// Ends a `wait`.
    pub(crate) fn waker(&mut self) -> io::Result<Waker> {
        let notifier = self.notifier.take().map_or_else(Notifier::new, Ok)?;
        Ok(Arc::clone(self.notifier.insert(notifier)).into())
    }

    /// Reports all that are ready. It can return early with none.
    pub(crate) fn wait(
        &mut self,
        until: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        let mut sets = sets_of(&self.wanted, self.notifier.as_deref())?;
        sets.select(until.next_sleep())?;
        self.notifier.iter().for_each(|notifier| answer(notifier, &sets));
        for (fd, ready) in sets.ready().filter(|(fd, _)| self.wanted.contains_key(fd)) {
            on_ready(fd, ready);
        }
        Ok(())
    }
}

/// The reactor's poller. It reports a descriptor once for each `arm`, and other threads can
/// change it during a `wait`.
pub(crate) struct OneShotPoller {
    state: Mutex<State>,
    notifier: Arc<Notifier>,
    left_select: Condvar,
}

struct State {
    wanted: BTreeMap<RawFd, Directions>,
    due: Deadline,
    /// Odd while the thread is in `select`, or about to be.
    steps: u64,
}

impl OneShotPoller {
    /// `select` holds on to each file until it returns.
    pub(crate) const KEEPS_FILES_OPEN: bool = true;

    pub(crate) fn new() -> io::Result<Self> {
        let state = Mutex::new(State { wanted: BTreeMap::new(), due: Deadline::Never, steps: 0 });
        Ok(Self { state, notifier: Notifier::new()?, left_select: Condvar::new() })
    }

    pub(crate) fn arm(&self, fd: RawFd, wanted: Directions) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.wanted.insert(fd, wanted);
        self.interrupt(&state);
        Ok(())
    }

    /// Waits for the thread to leave `select`, so that a close which follows takes effect.
    pub(crate) fn disarm(&self, fd: RawFd) {
        let mut state = lock(&self.state);
        if state.wanted.remove(&fd).is_some() && self.interrupt(&state) {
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
        let (sets, due) = (sets_of(&state.wanted, Some(&self.notifier)), state.due);
        state.steps += 1;
        drop(state);
        let selected = sets.and_then(|mut sets| sets.select(due.next_sleep()).map(|()| sets));

        let mut state = lock(&self.state);
        state.steps += 1;
        self.left_select.notify_all();
        let is_ours_open = || is_open(self.notifier.as_fd().as_raw_fd());
        let answer_for: &dyn Fn(RawFd) -> Directions = match &selected {
            Ok(sets) => {
                answer(&self.notifier, sets);
                &|fd| sets.get(fd)
            }
            // A descriptor was closed under a forgotten wait. Reporting it takes it off the list.
            Err(error) if Errno::from_io_error(error) == Some(Errno::BADF) && is_ours_open() => {
                &|fd| [!is_open(fd); 2]
            }
            Err(_) => return selected.map(drop),
        };
        state.wanted.retain(|&fd, _| {
            let answer = answer_for(fd);
            ready.extend((answer != [false; 2]).then_some((fd, answer)));
            answer == [false; 2]
        });
        Ok(())
    }
}
