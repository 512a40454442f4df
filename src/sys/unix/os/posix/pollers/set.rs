use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::super::select::FdSets;
use super::{Notifier, Queue, enqueue, requests};
use crate::sys::Deadline;
use crate::sys::unix::os::terms::{BATCH, Directions};

/// A set's poller, which is level-triggered.
///
/// Its kqueue is edge-triggered. In a level-triggered one, a socket that was reported and then read
/// would stay queued, and end the next `select` for nothing. So each wait asks again about each
/// socket that was ready the last time.
#[derive(Default)]
pub(crate) struct Poller {
    selected: BTreeMap<RawFd, Directions>,
    queued: BTreeMap<RawFd, Directions>,
    queue: Option<Arc<Queue>>,
    /// What the last wait found ready. Only those that are in the queue now count.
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
        let mut are_ready: Vec<RawFd> = Vec::new();
        let waited = self.find_ready(until, |fd: RawFd, ready: Directions| {
            are_ready.push(fd);
            on_ready(fd, ready);
        });
        // A wait that failed may not have asked about the earlier ones.
        if waited.is_err() {
            are_ready.append(&mut self.were_ready);
        }
        self.were_ready = are_ready;
        waited
    }

    fn find_ready(
        &self,
        until: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        let Self { selected, queued, .. } = self;
        let (queue, notifier) = (self.queue.as_deref(), self.notifier.as_deref());
        let again = self.were_ready.iter().filter_map(|fd| Some((*fd, *queued.get(fd)?)));
        if let Some(queue) = queue.filter(|_| selected.is_empty()) {
            return fetch_all(queue, queued.len(), again, until.next_sleep(), on_ready);
        }

        let wanted = selected.iter().map(|(&fd, &wanted)| (fd, wanted)).chain(again);
        let mut sets = FdSets::of_open(requests(wanted, queue, notifier));
        sets.select(until.next_sleep())?;
        if let Some(notifier) = notifier.filter(|it| sets.is_readable(it)) {
            notifier.clear();
        }
        for (fd, ready) in sets.ready() {
            if selected.contains_key(&fd) || queued.contains_key(&fd) {
                on_ready(fd, ready);
            }
        }
        if let Some(queue) = queue.filter(|it| sets.is_readable(it)) {
            fetch_all(queue, queued.len(), [].into_iter(), Some(Duration::ZERO), on_ready)?;
        }
        Ok(())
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
