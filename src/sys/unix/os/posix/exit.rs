//! A process's exit on macOS and FreeBSD. On Linux a pidfd takes its place.

use std::os::fd::OwnedFd;
use std::ptr::null_mut;
use std::{io, mem};

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Pid, test_kill_process};

use crate::sys::unix::os::terms::above_standard_streams;

/// A descriptor that is readable once the process has exited, `None` if it has, or `ESRCH`.
///
/// Fetching the event would clear it, so it is never fetched, and the queue stays readable.
pub(crate) fn watch_exit(pid: Pid) -> io::Result<Option<OwnedFd>> {
    let queue = above_standard_streams(kqueue()?)?;
    fcntl_setfd(&queue, FdFlags::CLOEXEC)?;
    let filter = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let change = Event::new(filter, EventFlags::ADD, null_mut());
    let no_room: &mut [mem::MaybeUninit<Event>] = &mut [];
    // SAFETY: the change names a process, and no descriptor.
    match unsafe { kevent(&queue, &[change], no_room, None) } {
        Ok(_) => Ok(Some(queue)),
        // kqueue refuses a process that has exited, but `kill` finds it until it is reaped.
        Err(Errno::SRCH) if test_kill_process(pid) != Err(Errno::SRCH) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
