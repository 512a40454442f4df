//! The Windows back end: kernel objects, and pooled threads that wait for them.

mod background;
pub(crate) mod call;
mod classify;
mod event;
mod handler;
mod input;
#[cfg_attr(all(test, loom), path = "../../../tests/loom/kernel.rs")]
pub(crate) mod kernel;
mod latch;
mod library;
mod list;
mod mode;
mod mutex;
mod name;
mod object;
mod pool;
mod process;
mod security;
mod semaphore;
mod set;
mod socket;
mod timer;
mod together;
mod wait;

pub(crate) use std::os::windows::io::{AsSocket, BorrowedHandle as Borrowed, OwnedHandle as Owned};

pub(crate) use background::Background;
pub(crate) use event::Event;
pub(crate) use handler::Handler;
pub(crate) use input::Input;
pub(crate) use kernel::process_is_exiting;
pub(crate) use latch::Latch;
pub(crate) use mutex::Mutex;
pub(crate) use name::Name;
pub(crate) use object::{Held, Target};
pub(crate) use process::Process;
pub(crate) use security::Security;
pub(crate) use semaphore::Semaphore;
pub(crate) use set::Watcher;
pub(crate) use socket::Socket;
pub(crate) use timer::Timer;
pub(crate) use together::Together;
pub(crate) use wait::{wait, wait_or_message};

pub(crate) fn borrow(owned: &Owned) -> Borrowed<'_> {
    std::os::windows::io::AsHandle::as_handle(owned)
}
