//! An answer that a source has taken from its descriptor, and keeps for the caller's next read or
//! write. The descriptor no longer shows it, so waits watch a counter as well.

use std::sync::Arc;

use super::counter::{Counter, CounterKind};
use crate::sys::Wakeups;
use crate::sys::sync::{Mutex, lock};

/// The state of a source, and a counter that is set while that state holds an answer.
pub(crate) struct Kept<T> {
    state: Mutex<T>,
    pub(crate) counter: Arc<Counter>,
}

pub(crate) trait MayHoldAnswer: Default {
    fn holds_answer(&self) -> bool;
}

impl<T> MayHoldAnswer for Option<T> {
    fn holds_answer(&self) -> bool {
        self.is_some()
    }
}

impl<T: MayHoldAnswer> Default for Kept<T> {
    fn default() -> Self {
        Self { state: Mutex::default(), counter: Counter::new(CounterKind::ManualReset, 0) }
    }
}

impl<T: MayHoldAnswer> Kept<T> {
    /// Runs `act` under the lock, and then sets or resets the counter. That can run wakers.
    pub(crate) fn with<R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        let (mut state, mut wakeups) = (lock(&self.state), Wakeups::default());
        let result = act(&mut state);
        match (state.holds_answer(), self.counter.is_signaled()) {
            (true, false) => drop(self.counter.raise_and_gather(1, &mut wakeups)),
            (false, true) => self.counter.reset(),
            _ => {}
        }
        drop(state);
        wakeups.run();
        result
    }
}
