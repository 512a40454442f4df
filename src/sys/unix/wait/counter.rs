//! The state of an event, a semaphore or a latch, and its queue of waiters.
//!
//! As on Windows, whoever signals also chooses the winners, under the lock. That is why
//! `set(); reset()` releases those already waiting, and two `set()`s release two.

use std::io;
use std::sync::Arc;

use super::queue::{Listener, Offer, Ticket, WaitQueue};
use crate::sys::Wakeups;
use crate::sys::error::invalid_input;
use crate::sys::sync::atomic::{AtomicU32, Ordering};
use crate::sys::sync::{LazyLock, Mutex, lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CounterKind {
    ManualReset,
    AutoReset,
    Semaphore { max: u32 },
}

pub(crate) struct Counter {
    kind: CounterKind,
    /// Above 0 only while the queue is empty. Changed only under the queue's lock, and read without
    /// it so that checking a list is cheap.
    count: AtomicU32,
    queue: Mutex<WaitQueue<(Arc<dyn Listener>, usize)>>,
}

impl Counter {
    pub(crate) fn new(kind: CounterKind, count: u32) -> Arc<Self> {
        Arc::new(Self { kind, count: AtomicU32::new(count), queue: Mutex::new(WaitQueue::new()) })
    }

    pub(crate) fn is_signaled(&self) -> bool {
        self.count.load(Ordering::Acquire) > 0
    }

    /// What one wait takes.
    fn cost(&self) -> u32 {
        u32::from(self.kind != CounterKind::ManualReset)
    }

    fn offer(&self) -> Offer {
        if self.kind == CounterKind::ManualReset { Offer::News } else { Offer::Count }
    }

    pub(crate) fn try_take(&self) -> bool {
        let _queue = lock(&self.queue);
        let count = self.count.load(Ordering::Relaxed);
        self.count.store(count.saturating_sub(self.cost()), Ordering::Release);
        count > 0
    }

    /// Takes from all at one moment, or returns one that is not signaled. They are all different.
    pub(crate) fn try_take_all<'a>(counters: &[&'a Self]) -> Result<(), &'a Self> {
        /// Only its holder locks more than one queue, so the order cannot cause a deadlock.
        static SEVERAL_QUEUES: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);

        let _permit = lock(&SEVERAL_QUEUES);
        let _queues: Vec<_> = counters.iter().map(|counter| lock(&counter.queue)).collect();
        if let Some(missing) = counters.iter().find(|counter| !counter.is_signaled()) {
            return Err(missing);
        }
        for counter in counters {
            counter.count.fetch_sub(counter.cost(), Ordering::Release);
        }
        Ok(())
    }

    /// Sets an event, or adds `amount` to a semaphore. Returns the previous count.
    pub(crate) fn raise(&self, amount: u32) -> io::Result<u32> {
        let mut wakeups = Wakeups::default();
        let before = self.raise_and_gather(amount, &mut wakeups);
        wakeups.run();
        before
    }

    /// The same, for a caller that holds a lock.
    pub(crate) fn raise_and_gather(&self, amount: u32, wakeups: &mut Wakeups) -> io::Result<u32> {
        self.add(amount, true, wakeups)
    }

    fn add(&self, amount: u32, heeds_max: bool, wakeups: &mut Wakeups) -> io::Result<u32> {
        let mut queue = lock(&self.queue);
        let before = self.count.load(Ordering::Relaxed);
        let mut count = match self.kind {
            CounterKind::ManualReset | CounterKind::AutoReset => 1,
            CounterKind::Semaphore { max }
                if !heeds_max || amount <= max.saturating_sub(before) =>
            {
                before + amount
            }
            CounterKind::Semaphore { max } => {
                return Err(invalid_input(format!(
                    "releasing {amount} would take the semaphore from {before} past its maximum, {max}"
                )));
            }
        };
        while count > 0 {
            let Some((listener, tag)) = queue.pop() else { break };
            if listener.offer(tag, self.offer(), wakeups) {
                count -= self.cost();
            }
        }
        // Store it last. A thread that sees the count can then rely on every set having been told.
        self.count.store(count, Ordering::Release);
        Ok(before)
    }

    pub(crate) fn reset(&self) {
        let _queue = lock(&self.queue);
        self.count.store(0, Ordering::Release);
    }

    /// Undoes one wait. That can take a semaphore past its maximum, if it was refilled meanwhile.
    pub(crate) fn give_back(&self) -> io::Result<()> {
        let mut wakeups = Wakeups::default();
        let given = if self.cost() == 0 { Ok(0) } else { self.add(1, false, &mut wakeups) };
        wakeups.run();
        given.map(drop)
    }

    /// Queues `listener` for one offer. If there is a signal already, it gets the offer now and the
    /// result says so. That wakes nobody: the caller is awake, and may be a task in its poll.
    pub(crate) fn join(&self, listener: Arc<dyn Listener>, tag: usize) -> (Ticket, bool) {
        // Declared first, so that a waker is dropped after the lock.
        let mut needless = Wakeups::default();
        let mut queue = lock(&self.queue);
        let ticket = queue.join((listener, tag));
        let count = self.count.load(Ordering::Relaxed);
        if count > 0
            && queue
                .pop()
                .is_some_and(|(listener, tag)| listener.offer(tag, self.offer(), &mut needless))
        {
            self.count.store(count - self.cost(), Ordering::Release);
        }
        (ticket, count > 0)
    }

    pub(crate) fn has_offered(&self, ticket: Ticket) -> bool {
        lock(&self.queue).has_served(ticket)
    }

    /// Returns false if it has had its offer.
    pub(crate) fn leave(&self, ticket: Ticket) -> bool {
        lock(&self.queue).leave(ticket).is_some()
    }
}
