//! A timer is a deadline. A wait for it sleeps until then, and is notified if it moves.

use std::sync::Arc;

use slab::Slab;

use crate::sys::sync::{Mutex, lock};
use crate::sys::{Deadline, Wakeups};

pub(crate) struct DueTime(Mutex<State>);

struct State {
    due: Deadline,
    subscribers: Slab<Box<Subscriber>>,
}

/// Called with each new due time, under the timer's lock. It may have a blocked thread woken, but
/// never a task.
type Subscriber = dyn Fn(Deadline, &mut Wakeups) + Send;

/// Lasts until it is dropped.
pub(crate) struct Subscription(Arc<DueTime>, usize);

impl DueTime {
    pub(crate) fn never() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { due: Deadline::Never, subscribers: Slab::new() })))
    }

    pub(crate) fn set(&self, due: Deadline) {
        let mut state = lock(&self.0);
        let mut wakeups = Wakeups::default();
        state.due = due;
        for (_, subscriber) in &state.subscribers {
            subscriber(due, &mut wakeups);
        }
        drop(state);
        wakeups.run();
    }

    pub(crate) fn due(&self) -> Deadline {
        lock(&self.0).due
    }

    /// `subscriber` is also called at once with the current due time. That call wakes nobody.
    pub(crate) fn subscribe(
        self: &Arc<Self>,
        subscriber: impl Fn(Deadline, &mut Wakeups) + Send + 'static,
    ) -> Subscription {
        let mut state = lock(&self.0);
        subscriber(state.due, &mut Wakeups::default());
        Subscription(Arc::clone(self), state.subscribers.insert(Box::new(subscriber)))
    }
}

impl Subscription {
    pub(crate) fn due(&self) -> Deadline {
        self.0.due()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let _subscriber = lock(&self.0.0).subscribers.remove(self.1);
    }
}
