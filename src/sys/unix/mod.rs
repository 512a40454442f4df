//! The Unix back end. Events, semaphores and timers live in memory; everything else is a
//! descriptor. What differs between the systems is in `seam`.

mod background;
mod child;
mod claim;
mod counter;
mod descriptor;
mod flag;
mod handler;
mod input;
mod line;
mod process;
mod reactor;
mod set;
mod sources;
mod target;
mod terms;
mod thread;
mod timer;
mod together;
mod wait;

/// Waiting on descriptors, the doorbell, and a process's exit.
#[cfg_attr(all(test, loom), path = "../../../tests/loom/seam.rs", allow(unused_attributes))]
#[cfg_attr(all(target_os = "linux", not(waitany_posix)), path = "linux/mod.rs")]
#[cfg_attr(any(not(target_os = "linux"), waitany_posix), path = "posix/mod.rs")]
pub(crate) mod seam;

pub(crate) use std::os::fd::{AsFd as AsSocket, BorrowedFd as Borrowed, OwnedFd as Owned};

pub(crate) use background::Background;
pub(crate) use handler::Handler;
pub(crate) use input::Input;
pub(crate) use process::Process;
pub(crate) use set::Watcher;
pub(crate) use sources::{Event, Latch, Semaphore, Socket, Timer};
pub(crate) use target::{Held, Target};
pub(crate) use together::Together;
pub(crate) use wait::wait;

pub(crate) fn borrow(owned: &Owned) -> Borrowed<'_> {
    owned.as_fd()
}

/// Unix runs a process's destructors while its other threads are still alive.
pub(crate) fn process_is_exiting() -> bool {
    false
}
