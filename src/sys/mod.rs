//! Every OS call and all `unsafe`.
//!
//! [`contract`] lists what a back end has to supply. The other files beside this one serve every
//! back end.

#![allow(unsafe_code)]

pub(crate) mod contract;
pub(crate) mod deadline;
pub(crate) mod error;
mod exit_hook;
mod kinds;
mod ready_queue;
#[cfg_attr(all(test, loom), path = "../../tests/loom/sync.rs")]
pub(crate) mod sync;
mod wakeups;

pub(crate) use contract::{Direction, Owner, Winner};
pub(crate) use deadline::Deadline;
pub(crate) use exit_hook::at_exit;
pub use kinds::{InputKind, Signal};
pub(crate) use wakeups::{Parker, Sleeper, Wakeups};

#[cfg(windows)]
pub(crate) mod windows;
#[cfg(windows)]
use windows as back_end;

#[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))]
pub(crate) mod unix;
#[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))]
use unix as back_end;

#[cfg(not(any(windows, target_os = "linux", target_os = "macos", target_os = "freebsd")))]
compile_error!("waitany supports only Windows, Linux, macOS and FreeBSD");

// The types that implement the contract's traits.
pub(crate) use back_end::{Background, BorrowedObject, Handler, OwnedObject, WaitAll, Watcher};
// Its sources and plain functions.
pub(crate) use back_end::{EXIT_CAN_SKIP_HOOKS, PIPE_BUF, StandardStream, is_one_stream};
pub(crate) use back_end::{Event, Input, Latch, PipeEnd, Process, Semaphore, Socket, Timer};
pub(crate) use back_end::{borrow, process_is_exiting, spawn, spawn_even_at_exit, wait};
// std's names for a foreign object on this system.
pub(crate) use back_end::{AsSocket, AsStream, Borrowed, Owned};

/// The most objects that one kernel wait takes on Windows, and so one list everywhere.
pub(crate) const MAX_OBJECTS: usize = 64;
