//! Makes one wait for several objects take exactly one signal.

use std::mem;
use std::sync::Arc;
use std::task::Poll;

use rustix::io::Errno;

use super::counter::Counter;
use super::queue::{Listener, Offer, Ticket};
use crate::sys::contract::AsObject;
use crate::sys::sync::{Mutex, lock};
use crate::sys::{Sleeper, Wakeups};

/// Accepts the first offer, and declines the rest.
pub(crate) struct FirstOffer(Mutex<State>);

enum State {
    Open(Sleeper),
    /// With the tag of the offer that won, if one did.
    Decided(Result<Option<usize>, Errno>),
}

impl Listener for FirstOffer {
    fn offer(&self, tag: usize, offer: Offer, wakeups: &mut Wakeups) -> bool {
        let mut state = lock(&self.0);
        if let State::Decided(_) = *state {
            return false;
        }
        let outcome = if let Offer::Failure(error) = offer { Err(error) } else { Ok(Some(tag)) };
        if let State::Open(sleeper) = mem::replace(&mut *state, State::Decided(outcome)) {
            wakeups.add(Some(sleeper));
        }
        true
    }
}

/// One wait for a list, with its places in the queues of counters. It must be stopped before it is
/// dropped.
pub(crate) struct ListWait {
    first_offer: Arc<FirstOffer>,
    places: Vec<Place>,
}

struct Place {
    index: usize,
    counter: Arc<Counter>,
    ticket: Ticket,
}

impl ListWait {
    pub(crate) fn new(sleeper: Sleeper) -> Self {
        Self {
            first_offer: Arc::new(FirstOffer(Mutex::new(State::Open(sleeper)))),
            places: Vec::new(),
        }
    }

    pub(crate) fn listener(&self) -> Arc<dyn Listener> {
        self.first_offer.clone()
    }

    /// Joins the queue of each counter among `objects`, with its index as the tag. Returns true if
    /// one was signaled already, in which case the wait is decided and its sleeper is not woken.
    pub(crate) fn join(&mut self, objects: &[impl AsObject]) -> bool {
        objects.iter().enumerate().any(|(index, object)| {
            let Some(counter) = object.as_object().counter() else { return false };
            let (ticket, was_signaled) = counter.join(self.listener(), index);
            self.places.push(Place { index, counter: Arc::clone(counter), ticket });
            was_signaled
        })
    }

    pub(crate) fn is_decided(&self) -> bool {
        matches!(*lock(&self.first_offer.0), State::Decided(_))
    }

    /// Whether the wait is decided. If not, `sleeper` replaces the last one.
    pub(crate) fn poll(&self, mut sleeper: Sleeper) -> Poll<()> {
        // The old waker ends up in the argument, which is dropped after the lock is released.
        let mut state = lock(&self.first_offer.0);
        let State::Open(current) = &mut *state else { return Poll::Ready(()) };
        mem::swap(current, &mut sleeper);
        Poll::Pending
    }

    /// Ends the wait, and returns the tag of the offer that won. A count is now the caller's.
    pub(crate) fn stop(&self) -> Result<Option<usize>, Errno> {
        let last = mem::replace(&mut *lock(&self.first_offer.0), State::Decided(Ok(None)));
        for place in &self.places {
            place.counter.leave(place.ticket);
        }
        match last {
            State::Open(_) => Ok(None),
            State::Decided(winner) => winner,
        }
    }

    pub(crate) fn counter(&self, index: usize) -> Option<&Counter> {
        self.places.iter().find(|place| place.index == index).map(|place| &*place.counter)
    }
}
