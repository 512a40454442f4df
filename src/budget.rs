//! tokio's cooperative budget, which makes a task that is always ready let the others run.

use std::task::{Context, Poll};

/// Spends the budget for one wait. Without the `tokio` feature it does nothing.
#[derive(Default)]
pub(crate) struct Budget {
    #[cfg(feature = "tokio")]
    has_yielded: bool,
}

#[cfg(not(feature = "tokio"))]
impl Budget {
    pub(crate) fn spend<T>(
        &mut self,
        cx: &mut Context<'_>,
        _may_yield: impl FnOnce() -> bool,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        poll(cx)
    }
}

#[cfg(feature = "tokio")]
impl Budget {
    /// Polls, and spends one unit if that is ready. With none left it yields first, but only once:
    /// a `block_on` inside a task never gets a new budget.
    pub(crate) fn spend<T>(
        &mut self,
        cx: &mut Context<'_>,
        may_yield: impl FnOnce() -> bool,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        use tokio::task::coop::{has_budget_remaining, poll_proceed};

        let unit = has_budget_remaining().then(|| poll_proceed(cx));
        if unit.is_none() && !self.has_yielded && may_yield() {
            self.has_yielded = true;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let output = std::task::ready!(poll(cx));
        self.has_yielded = false;
        if let Some(Poll::Ready(unit)) = unit {
            unit.made_progress();
        }
        Poll::Ready(output)
    }
}
