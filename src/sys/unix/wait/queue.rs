//! A first-come, first-served queue that one can also leave from the middle.

use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::RefUnwindSafe;

use rustix::io::Errno;

use crate::sys::Wakeups;

/// Something that joins queues. The tag tells it which of its objects an offer is about.
pub(crate) trait Listener: Send + Sync + RefUnwindSafe {
    /// Returns true if it accepts. This runs under the queue's lock, so it must only gather wakers.
    fn offer(&self, tag: usize, offer: Offer, wakeups: &mut Wakeups) -> bool;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    /// The object is signaled, and everyone in the queue is told so.
    News,
    /// One count, which belongs to the listener that accepts it.
    Count,
    /// The reactor has failed, and no news will come.
    Failure(Errno),
}

/// A place in a queue. It is never reused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(NonZero<u64>);

pub(crate) struct WaitQueue<T> {
    /// In order of ticket. Leaving makes a gap, and gaps are closed once they are the majority.
    places: VecDeque<(Ticket, Option<T>)>,
    gaps: usize,
    issued: u64,
}

impl<T> WaitQueue<T> {
    pub(crate) fn new() -> Self {
        Self { places: VecDeque::new(), gaps: 0, issued: 0 }
    }

    pub(crate) fn join(&mut self, waiter: T) -> Ticket {
        if self.places.capacity() == 0 {
            // Most queues only ever have one waiter. Room for more would double a big set's memory.
            self.places.reserve_exact(1);
        }
        let ticket = Ticket(NonZero::<u64>::MIN.saturating_add(self.issued));
        self.issued += 1;
        self.places.push_back((ticket, Some(waiter)));
        ticket
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        loop {
            match self.places.pop_front()? {
                (_, Some(waiter)) => return Some(waiter),
                (_, None) => self.gaps -= 1,
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.places.len() == self.gaps
    }

    /// Whether `pop` has got as far as this ticket, whose holder has not left.
    pub(crate) fn has_served(&self, ticket: Ticket) -> bool {
        self.places.front().is_none_or(|(first, _)| *first > ticket)
    }

    /// `None` if it was popped.
    pub(crate) fn leave(&mut self, ticket: Ticket) -> Option<T> {
        let place = self.places.binary_search_by_key(&ticket, |(ticket, _)| *ticket).ok()?;
        let waiter = self.places[place].1.take()?;
        self.gaps += 1;
        if self.gaps * 2 > self.places.len() {
            self.places.retain(|(_, waiter)| waiter.is_some());
            self.gaps = 0;
        }
        Some(waiter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_serves_in_order_and_gaps_never_pile_up() {
        let mut queue = WaitQueue::new();
        let mut waiting = VecDeque::new();
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..5000 {
            match random.u8(..5) {
                0..2 => waiting.push_back((queue.join(number), number)),
                2 => assert_eq!(queue.pop(), waiting.pop_front().map(|(_, number)| number)),
                _ => {
                    if let Some((ticket, number)) = waiting.remove(random.usize(..=waiting.len())) {
                        assert!(!queue.has_served(ticket));
                        assert_eq!(
                            (queue.leave(ticket), queue.leave(ticket)),
                            (Some(number), None)
                        );
                        assert!(queue.places.len() <= 2 * waiting.len());
                    }
                }
            }
            assert_eq!(queue.places.len() - queue.gaps, waiting.len());
        }
    }
}
