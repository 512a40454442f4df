//! Thin safe wrappers of the calls to Windows.

pub(super) mod classify;
pub(super) mod console;
pub(super) mod error;
pub(super) mod file;
pub(crate) mod handle;
pub(super) mod library;
pub(crate) mod name;
pub(super) mod overlapped;
pub(super) mod pipe;
pub(super) mod process;
pub(super) mod screen;
pub(crate) mod security;
pub(super) mod socket;
pub(super) mod timer;
#[cfg_attr(all(test, loom), path = "../../../../tests/loom/kernel.rs")]
mod waiting;

pub(crate) use waiting::*;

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
