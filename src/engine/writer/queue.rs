//! The queued writes, and the rules for accepting one and for reporting a failure.
//!
//! An *offset* is a place in the stream: the number of bytes that were accepted before it. A *busy
//! period* lasts from a write to the empty queue until the queue is empty again.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use super::{CAPACITY, Offset, Outlet};
use crate::sys::error::copy_error;
use crate::sys::{Deadline, Sleeper, Wakeups};

/// For a task that is to be woken only when the queue is empty.
pub(super) const WHEN_EMPTY: Offset = Offset::MAX;

/// How far into a busy period a drop still waits for its own writes.
const DROP_PATIENCE: Duration = Duration::from_millis(50);

/// Async writers yield after every this many busy periods.
const PERIODS_BETWEEN_YIELDS: u64 = 64;

/// How many writers yield then, at most. Otherwise a program that made a new `OutputPipe` for each
/// attempt could never write again.
const MOST_YIELDS: u32 = 64;

/// Whole writes that go out together. It keeps its pipe open.
pub(super) struct Batch {
    pub(super) outlet: Arc<Outlet>,
    pub(super) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// The batches that no thread has begun to write.
    pub(super) batches: VecDeque<Batch>,
    pub(super) accepted: Offset,
    /// Everything before this has been written, or has failed.
    pub(super) ended: Offset,
    /// `None` while the queue is empty.
    busy_period: Option<BusyPeriod>,
    periods_ended: u64,
    /// How many more writers are to yield before the next busy period.
    yields_left: u32,
    pub(super) writers: Slab<WriterRecord>,
    /// Pending tasks, by the offset at which to wake them and by their writer's id.
    sleepers: BTreeMap<(Offset, usize), Sleeper>,
    /// The latest failure, and how many there have been.
    failure: Option<io::Error>,
    failures: u64,
    is_failure_unreported: bool,
    /// False after a flush, which must not wait for a later write.
    may_join: bool,
}

struct BusyPeriod {
    start: Offset,
    drop_deadline: Deadline,
}

/// What the queue knows of one `OutputPipe`.
#[derive(Default)]
pub(super) struct WriterRecord {
    pub(super) last_write: Offset,
    failures_reported: u64,
    /// The start of the busy period in which it found no room. After that period, it may write
    /// once.
    refused_in: Option<Offset>,
    /// The offset that its pending flush waits for.
    flush_end: Option<Offset>,
    wakes_at: Offset,
    /// The value of `periods_ended` when its task last let the others run.
    yielded_after: u64,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.ended == self.accepted
    }

    /// Until when a drop may wait for its own writes.
    pub(super) fn drop_deadline(&self) -> Deadline {
        self.busy_period.as_ref().map_or(Deadline::Now, |period| period.drop_deadline)
    }

    pub(super) fn add_writer(&mut self) -> usize {
        let failures_reported: u64 = self.failures - u64::from(self.is_failure_unreported);
        self.writers.insert(WriterRecord { failures_reported, ..WriterRecord::default() })
    }

    /// Returns the latest failure, unless this writer has reported it. `BrokenPipe` is returned
    /// every time.
    pub(super) fn report_failure(&mut self, id: usize) -> io::Result<()> {
        let reported = std::mem::replace(&mut self.writers[id].failures_reported, self.failures);
        match &self.failure {
            Some(error) if reported < self.failures || error.kind() == ErrorKind::BrokenPipe => {
                self.is_failure_unreported = false;
                Err(copy_error(error))
            }
            _ => Ok(()),
        }
    }

    /// Call this before each write, so that the writer's next flush waits for that write too.
    pub(super) fn begin_write(&mut self, id: usize) -> io::Result<()> {
        self.writers[id].flush_end = None;
        self.report_failure(id)
    }

    /// Whether this writer may add a write now.
    ///
    /// Bytes that have already been written count too. Otherwise steady writers would keep the queue
    /// from ever being empty, and a wait for the pipe would starve.
    pub(super) fn admit(&mut self, id: usize) -> bool {
        let refused_in: Option<Offset> = self.writers[id].refused_in.take();
        let Some(period) = &self.busy_period else { return true };
        let has_room: bool = self.accepted - period.start < CAPACITY as Offset;
        if has_room || refused_in.is_some_and(|start| start < period.start) {
            return true;
        }
        self.writers[id].refused_in = Some(period.start);
        false
    }

    /// Whether this writer's task should yield before it writes.
    ///
    /// Slow writers are never refused. A task that waits for the pipe on their thread would always
    /// be polled just after a write, and never see the queue empty.
    pub(super) fn take_turn_to_yield(&mut self, id: usize) -> bool {
        if self.yields_left == 0 || self.writers[id].yielded_after == self.periods_ended {
            return false;
        }
        self.yields_left -= 1;
        self.writers[id].yielded_after = self.periods_ended;
        true
    }

    pub(super) fn push(&mut self, outlet: &Arc<Outlet>, bytes: &[u8]) -> io::Result<()> {
        let has_room = |last: &&mut Batch| {
            Arc::ptr_eq(&last.outlet, outlet) && last.bytes.len() + bytes.len() <= outlet.join_limit
        };
        if let Some(last) = self.batches.back_mut().filter(has_room).filter(|_| self.may_join) {
            last.bytes.extend_from_slice(bytes);
        } else {
            let mut copy: Vec<u8> = Vec::new();
            copy.try_reserve_exact(bytes.len()).map_err(|_| too_big(bytes.len()))?;
            copy.extend_from_slice(bytes);
            self.batches.push_back(Batch { outlet: Arc::clone(outlet), bytes: copy });
        }
        if self.is_empty() {
            let drop_deadline: Deadline = Deadline::after(DROP_PATIENCE);
            self.busy_period = Some(BusyPeriod { start: self.accepted, drop_deadline });
            self.yields_left = 0;
        }
        self.accepted += bytes.len() as Offset;
        self.may_join = true;
        Ok(())
    }

    /// Returns the offset that a flush which begins now has to wait for.
    pub(super) fn seal(&mut self) -> Offset {
        self.may_join = false;
        self.accepted
    }

    /// Begins or continues the writer's async flush. Returns its end, unless that has been reached.
    pub(super) fn pending_flush_end(&mut self, id: usize) -> Option<Offset> {
        let end: Offset = self.writers[id].flush_end.unwrap_or_else(|| self.seal());
        self.writers[id].flush_end = (self.ended < end).then_some(end);
        self.writers[id].flush_end
    }

    /// Replaces the writer's pending task. Release the lock before you drop the returned one.
    pub(super) fn replace_task(
        &mut self,
        id: usize,
        task: Option<(Offset, Sleeper)>,
    ) -> Option<Sleeper> {
        let wakes_at: &mut Offset = &mut self.writers[id].wakes_at;
        let replaced: Option<Sleeper> = self.sleepers.remove(&(*wakes_at, id));
        if let Some((offset, task)) = task {
            *wakes_at = offset;
            self.sleepers.insert((offset, id), task);
        }
        replaced
    }

    /// Records how a write of this many queued bytes has ended. After `BrokenPipe` it returns the
    /// remaining batches. Release the lock before you drop them.
    pub(super) fn finish(&mut self, length: usize, outcome: io::Result<()>) -> VecDeque<Batch> {
        let mut discarded: VecDeque<Batch> = VecDeque::new();
        self.ended += length as Offset;
        if let Err(error) = outcome {
            if error.kind() == ErrorKind::BrokenPipe {
                discarded = std::mem::take(&mut self.batches);
                self.ended = self.accepted;
            }
            self.failure = Some(error);
            self.failures += 1;
            self.is_failure_unreported = true;
        }
        if self.is_empty() && self.busy_period.take().is_some() {
            self.periods_ended += 1;
            if self.periods_ended % PERIODS_BETWEEN_YIELDS == 0 {
                self.yields_left = MOST_YIELDS;
            }
        }
        discarded
    }

    pub(super) fn has_pending_tasks(&self) -> bool {
        !self.sleepers.is_empty()
    }

    /// Gathers the tasks whose flush is done, and those that may write again.
    pub(super) fn wake_tasks(&mut self, wakeups: &mut Wakeups) {
        let reached: Offset = if self.is_empty() { WHEN_EMPTY } else { self.ended };
        while let Some(first) = self.sleepers.first_entry().filter(|it| it.key().0 <= reached) {
            let ((_, id), task): ((Offset, usize), Sleeper) = first.remove_entry();
            self.writers[id].yielded_after = self.periods_ended;
            wakeups.add(Some(task));
        }
    }
}

fn too_big(length: usize) -> io::Error {
    let message = format!("there is no memory for a copy of a write of {length} bytes");
    io::Error::new(ErrorKind::OutOfMemory, message)
}
