//! The writes that wait, and the rules for accepting one and for reporting a failure.
//!
//! Places in the stream are *offsets*: counts of the bytes accepted so far. A *round* lasts until
//! the queue next runs empty.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use slab::Slab;

use super::{CAPACITY, Offset, Outlet};
use crate::engine::catcher::stop_requests;
use crate::sys::error::copy_error;
use crate::sys::{Sleeper, Wakeups};

/// For a task that is to be woken only when the queue runs empty.
pub(super) const WHEN_EMPTY: Offset = Offset::MAX;

/// Whole writes that go out together. It keeps its pipe open.
pub(super) struct Batch {
    pub(super) outlet: Arc<Outlet>,
    pub(super) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Those that nobody has begun to write.
    pub(super) batches: VecDeque<Batch>,
    pub(super) accepted: Offset,
    /// All before this has been written, or has failed.
    pub(super) ended: Offset,
    pub(super) round: Round,
    /// What `stop_requests` gave when the queue last ran empty.
    pub(super) stop_requests: usize,
    pub(super) values: Slab<Value>,
    /// For each set that lists the pipe: its count of ended waits, and that count when this round's
    /// first write came.
    pub(super) sets: Slab<(Arc<AtomicUsize>, usize)>,
    /// By the offset at which to wake them, and their value.
    sleepers: BTreeMap<(Offset, usize), Sleeper>,
    /// The latest, and how many there have been.
    failure: Option<io::Error>,
    failures: u64,
    is_failure_untold: bool,
    /// False after a flush, which must not wait for a later write.
    may_join: bool,
}

/// What is forgotten when the queue runs empty.
#[derive(Default)]
pub(super) struct Round {
    number: u64,
    is_closed: bool,
    pending_flushes: usize,
    pub(super) has_held_up_a_drop: bool,
}

/// What is known of one `OutputPipe`.
#[derive(Default)]
pub(super) struct Value {
    pub(super) last_write: Offset,
    failures_told: u64,
    /// The round in which it was refused. After that round, it gets one write.
    refused_in: Option<u64>,
    /// The end of its pending flush, and the round in which that began.
    flush: Option<(Offset, u64)>,
    wakes_at: Offset,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.ended == self.accepted
    }

    pub(super) fn add_value(&mut self) -> usize {
        let failures_told = self.failures - u64::from(self.is_failure_untold);
        self.values.insert(Value { failures_told, ..Value::default() })
    }

    /// Gives the latest failure, unless this value has had it. A lost reader is given every time.
    pub(super) fn tell_failure(&mut self, value: usize) -> io::Result<()> {
        let told = std::mem::replace(&mut self.values[value].failures_told, self.failures);
        match &self.failure {
            Some(error) if told < self.failures || error.kind() == ErrorKind::BrokenPipe => {
                self.is_failure_untold = false;
                Err(copy_error(error))
            }
            _ => Ok(()),
        }
    }

    /// Comes before each write, so that the value's next flush waits for that too.
    pub(super) fn begin_write(&mut self, value: usize) -> io::Result<()> {
        self.values[value].flush = None;
        self.tell_failure(value)
    }

    /// Whether the value may add a write now. A refusal closes the queue.
    pub(super) fn admit(&mut self, value: usize) -> bool {
        let is_open = self.accepted - self.ended < CAPACITY as Offset && !self.is_closed();
        let refused_in = &mut self.values[value].refused_in;
        let is_admitted = is_open || refused_in.is_some_and(|round| round < self.round.number);
        *refused_in = (!is_admitted).then_some(self.round.number);
        self.round.is_closed |= !is_admitted;
        is_admitted
    }

    /// Refuses writes until the queue has run empty.
    pub(super) fn close(&mut self) {
        self.round.is_closed |= !self.is_empty();
    }

    /// A set only counts its waits, so that ending one costs nothing for each pipe in the set.
    pub(super) fn is_closed(&self) -> bool {
        let has_ended_a_wait =
            |(_, (waits, before)): (_, &(Arc<AtomicUsize>, usize))| waits.load(Relaxed) != *before;
        self.round.is_closed || !self.is_empty() && self.sets.iter().any(has_ended_a_wait)
    }

    /// Whether the program has shown that it will not wait for the reader.
    pub(super) fn is_given_up(&self) -> bool {
        self.is_closed() || self.round.pending_flushes > 0 || self.stop_requests != stop_requests()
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
            self.sets.iter_mut().for_each(|(_, (waits, before))| *before = waits.load(Relaxed));
        }
        self.accepted += bytes.len() as Offset;
        self.may_join = true;
        Ok(())
    }

    /// The offset that a flush which begins now has to wait for.
    pub(super) fn seal(&mut self) -> Offset {
        self.may_join = false;
        self.accepted
    }

    /// Begins the value's async flush, or goes on with it. Gives its end while that is not reached.
    pub(super) fn flush_end(&mut self, value: usize) -> Option<Offset> {
        let (end, round) = self.values[value].flush.take().unwrap_or_else(|| {
            self.round.pending_flushes += 1;
            (self.seal(), self.round.number)
        });
        if self.ended >= end {
            self.round.pending_flushes -= usize::from(round == self.round.number);
            return None;
        }
        self.values[value].flush = Some((end, round));
        Some(end)
    }

    /// Replaces the value's task. Drop the one that this gives only after the lock.
    pub(super) fn replace_task(
        &mut self,
        value: usize,
        task: Option<(Offset, Sleeper)>,
    ) -> Option<Sleeper> {
        let wakes_at = &mut self.values[value].wakes_at;
        let replaced = self.sleepers.remove(&(*wakes_at, value));
        if let Some((offset, task)) = task {
            *wakes_at = offset;
            self.sleepers.insert((offset, value), task);
        }
        replaced
    }

    /// Notes how a write of this many queued bytes has ended. If the reader has gone, it gives the
    /// batches that are left, to be dropped after the lock.
    pub(super) fn finish(
        &mut self,
        length: usize,
        outcome: io::Result<()>,
        wakeups: &mut Wakeups,
    ) -> VecDeque<Batch> {
        let mut discarded: VecDeque<Batch> = VecDeque::new();
        self.ended += length as Offset;
        if let Err(error) = outcome {
            if error.kind() == ErrorKind::BrokenPipe {
                (discarded, self.ended) = (std::mem::take(&mut self.batches), self.accepted);
            }
            (self.failure, self.is_failure_untold) = (Some(error), true);
            self.failures += 1;
        }
        let reached = if self.is_empty() { WHEN_EMPTY } else { self.ended };
        while let Some(first) = self.sleepers.first_entry().filter(|it| it.key().0 <= reached) {
            wakeups.add(Some(first.remove()));
        }
        if self.is_empty() {
            self.round = Round { number: self.round.number + 1, ..Round::default() };
            self.stop_requests = stop_requests();
        }
        discarded
    }
}

fn too_big(length: usize) -> io::Error {
    let message = format!("there is no memory for a copy of a write of {length} bytes");
    io::Error::new(ErrorKind::OutOfMemory, message)
}
