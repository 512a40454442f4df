//! A result that a source has taken from its descriptor, and keeps for the caller's next read or
//! write. The descriptor no longer shows it, so waits watch a counter as well.

use std::sync::Arc;

use super::counter::{Counter, CounterKind};
use crate::sys::Wakeups;
use crate::sys::sync::{Mutex, lock};

/// The state of a source, and a counter that is set while that state holds a result.
pub(crate) struct Kept<T> {
    /// The flag says that the engine has buffered bytes, which count as a result too.
    state: Mutex<(T, bool)>,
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
    /// Runs `act` under the lock, and then sets or resets the counter.
    pub(crate) fn with<R>(&self, wakeups: &mut Wakeups, act: impl FnOnce(&mut T) -> R) -> R {
        self.change(wakeups, |(state, _)| act(state))
    }

    pub(crate) fn hold(&self, is_held: bool, wakeups: &mut Wakeups) {
        self.change(wakeups, |state| state.1 = is_held);
    }

    fn change<R>(&self, wakeups: &mut Wakeups, act: impl FnOnce(&mut (T, bool)) -> R) -> R {
        let mut state = lock(&self.state);
        let result = act(&mut state);
        match (state.0.holds_answer() || state.1, self.counter.is_signaled()) {
            (true, false) => drop(self.counter.raise_and_gather(1, wakeups)),
            (false, true) => self.counter.reset(),
            _ => {}
        }
        result
    }
}
