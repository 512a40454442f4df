//! A timer is a deadline. Whoever waits for it sleeps until then, and is told if it moves.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use slab::Slab;

use super::reactor;
use super::target::Target;
use crate::sys::mailbox::Mailbox;
use crate::sys::sync::{Mutex, lock};
use crate::sys::wakeups::Sleeper;
use crate::sys::{Deadline, Wakeups};

#[derive(Clone)]
pub(crate) struct Timer(Arc<Mutex<State>>);

struct State {
    due: Deadline,
    followers: Slab<Follower>,
}

/// Who needs to know when the timer moves. None of them wakes a task.
pub(super) enum Follower {
    /// A thread in a blocking wait for a list.
    Thread(Waker),
    /// A set's entry, by its slot.
    Entry(Arc<Mailbox>, usize),
    /// One of the reactor's alarms.
    Alarm(reactor::Generation, usize),
}

/// Follows a timer until it is dropped.
pub(super) struct Following(Timer, usize);

impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(State { due: Deadline::Never, followers: Slab::new() }))))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Timer(self)
    }

    /// Clears the signal until `due`.
    pub(crate) fn arm(&self, due: Deadline) -> io::Result<()> {
        let (mut state, mut wakeups) = (lock(&self.0), Wakeups::default());
        state.due = due;
        for (_, follower) in &state.followers {
            match follower {
                Follower::Thread(waker) => wakeups.add(Some(Sleeper::own(waker.clone()))),
                Follower::Entry(mailbox, slot) => mailbox.post_for_thread(*slot, &mut wakeups),
                Follower::Alarm(generation, alarm) => reactor::move_alarm(*generation, *alarm, due),
            }
        }
        drop(state);
        wakeups.run();
        Ok(())
    }

    pub(super) fn due(&self) -> Deadline {
        lock(&self.0).due
    }

    pub(super) fn follow(&self, follower: Follower) -> Following {
        let mut state = lock(&self.0);
        if let Follower::Alarm(generation, alarm) = follower {
            reactor::move_alarm(generation, alarm, state.due);
        }
        Following(self.clone(), state.followers.insert(follower))
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Following {
    pub(super) fn due(&self) -> Deadline {
        self.0.due()
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _follower = lock(&self.0.0).followers.remove(self.1);
    }
}
