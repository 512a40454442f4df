//! A waker for a blocked thread. `thread::park` would swallow the caller's own unparks.

use std::sync::Arc;
use std::task::Wake;

use super::Deadline;
use super::sync::{Condvar, Mutex, lock, wait_until};
use super::wakeups::Sleeper;

#[derive(Default)]
pub(crate) struct Parker {
    woken: Mutex<bool>,
    changed: Condvar,
}

impl Parker {
    pub(crate) fn sleeper(self: &Arc<Self>) -> Sleeper {
        Sleeper::own(Arc::clone(self).into())
    }

    /// Returns at the deadline or after a wake, which may be left over from an earlier use.
    pub(crate) fn park(&self, deadline: Deadline) {
        *wait_until(&self.changed, lock(&self.woken), deadline, |woken| *woken) = false;
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *lock(&self.woken) = true;
        self.changed.notify_one();
    }
}
