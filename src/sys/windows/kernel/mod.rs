//! Thin safe wrappers of the calls to Windows.

pub(super) mod classify;
pub(super) mod console;
pub(super) mod error;
pub(super) mod file;
pub(crate) mod handle;
pub(super) mod library;
pub(super) mod mode;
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
