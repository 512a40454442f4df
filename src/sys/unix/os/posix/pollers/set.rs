use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{io, mem};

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
