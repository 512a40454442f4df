//! The Unix back end. Events, semaphores and timers live in memory; everything else is a
//! descriptor. `sources` builds on `wait`, and both on `os`.

pub(crate) mod os;
mod sources;
mod wait;

pub(crate) use std::os::fd::{
    AsFd as AsSocket, AsFd as AsStream, BorrowedFd as Borrowed, OwnedFd as Owned,
};

pub(crate) use os::thread::{spawn, spawn_even_at_exit};
pub(crate) use rustix::pipe::PIPE_BUF;
pub(crate) use sources::*;
pub(crate) use wait::*;

pub(crate) const EXIT_CAN_SKIP_HOOKS: bool = false;

pub(crate) fn borrow(owned: &Owned) -> Borrowed<'_> {
    AsSocket::as_fd(owned)
}

/// Unix runs a process's destructors while its other threads are still alive.
pub(crate) fn process_is_exiting() -> bool {
    false
}
