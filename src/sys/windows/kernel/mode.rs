//! How a kernel wait is asked to end, and how it did.

use crate::sys::Winner;

/// What ends a kernel wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Any,
    /// Any handle, or an APC.
    Alertable,
    /// Any handle, or a message in the thread's queue.
    OrMessage,
    All,
}

/// How one kernel wait ended.
pub(crate) enum Woken {
    Object(Winner),
    /// This can be up to a clock tick early.
    TimedOut,
    Interrupted,
}
