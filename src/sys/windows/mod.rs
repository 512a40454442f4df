//! The Windows back end: kernel objects, and pooled threads that wait for them. `sources` builds on
//! `wait`, and both on `kernel`.

pub(crate) mod kernel;
mod sources;
mod wait;

pub(crate) use std::os::windows::io::{
    AsHandle as AsStream, AsSocket, BorrowedHandle as Borrowed, OwnedHandle as Owned,
};

pub(crate) use kernel::name::Name;
pub(crate) use kernel::process_is_exiting;
pub(crate) use kernel::security::Security;
pub(crate) use sources::*;
// Here a thread's thread-locals outlive the exit hooks.
pub(crate) use spawn as spawn_even_at_exit;
pub(crate) use wait::*;

/// Windows keeps a write of any length whole. This is Linux's limit, and a pipe's usual size.
pub(crate) const PIPE_BUF: usize = 4096;

/// `process::exit` calls `ExitProcess`, which bypasses the C runtime.
pub(crate) const EXIT_CAN_SKIP_HOOKS: bool = true;

pub(crate) fn borrow(owned: &Owned) -> Borrowed<'_> {
    owned.as_handle()
}

pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    kernel::Thread::spawn(name, run).map(drop)
}
