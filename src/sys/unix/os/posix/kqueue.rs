//! The calls on a kqueue. On Linux, `tests/stand_in` takes this file's place.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use rustix::event::kqueue::{
    Event, EventFilter, EventFlags, ProcessEvents, UserDefinedFlags, UserFlags, kevent, kqueue,
};
use rustix::io::{Errno, FdFlags, fcntl_setfd, retry_on_intr};
use rustix::process::{Pid, test_kill_process};

use super::fifo::is_in_no_file_system;
use super::{READ, WRITE};
use crate::sys::unix::os::terms::{BATCH, Directions, above_standard_streams};

/// Whether a kqueue reports it just as `select` does. On macOS a kqueue rejects terminals, and
/// hides a FIFO's end. FreeBSD has a terminal's master in no file system, and hides its control
/// packets.
pub(super) fn suits_a_queue(fd: RawFd) -> bool {
    // SAFETY: it only asks, and the kernel checks the number.
    is_in_no_file_system(fd) && !(cfg!(target_os = "freebsd") && unsafe { libc::isatty(fd) } == 1)
}

/// On FreeBSD one kqueue hears from another, such as a process's, only through a kernel thread.
pub(super) fn is_reported_late(fd: RawFd) -> bool {
    // SAFETY: with no change and no room, it only checks that the number is a kqueue's.
    cfg!(target_os = "freebsd")
        && unsafe { libc::kevent(fd, null_mut(), 0, null_mut(), 0, null_mut()) } == 0
}

/// A descriptor that is readable once the process has exited, `None` if it has, or `ESRCH`.
///
/// Fetching the event would clear it, so it has a queue of its own, where it is never fetched.
pub(crate) fn watch_exit(pid: Pid) -> io::Result<Option<OwnedFd>> {
    let queue = Queue::empty()?;
    match queue.apply([(EventFilter::Proc { pid, flags: ProcessEvents::EXIT }, EventFlags::ADD)]) {
        Ok(()) => Ok(Some(queue.0)),
        // kqueue rejects a process that has exited, but `kill` finds it until it is reaped.
        Err(Errno::SRCH) if test_kill_process(pid) != Err(Errno::SRCH) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Its descriptor is readable while it may have something to report. A wake is such a thing.
pub(super) struct Queue(OwnedFd);

impl Queue {
    pub(super) fn new() -> io::Result<Self> {
        let queue = Self::empty()?;
        queue.apply([(wake_filter(UserFlags::empty()), EventFlags::ADD | EventFlags::CLEAR)])?;
        Ok(queue)
    }

    fn empty() -> io::Result<Self> {
        let fd: OwnedFd = above_standard_streams(kqueue()?)?;
        fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
        Ok(Self(fd))
    }

    pub(super) fn number(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Replaces what is wanted of a descriptor. Each direction is reported for as long as it is
    /// ready, or once with `is_one_shot`. If this fails, one direction may have been changed.
    pub(super) fn watch(&self, fd: RawFd, wanted: Directions, is_one_shot: bool) -> io::Result<()> {
        let add = if is_one_shot { EventFlags::ADD | EventFlags::ONESHOT } else { EventFlags::ADD };
        let [read, write] = wanted.map(|is| if is { add } else { EventFlags::DELETE });
        Ok(self.apply([(EventFilter::Read(fd), read), (EventFilter::Write(fd), write)])?)
    }

    /// Reports up to `most` events, and of each whether the queue has stopped watching for it.
    /// FreeBSD stops by itself for a pipe whose reader has closed its end. It can return early with
    /// none.
    pub(super) fn wait(
        &self,
        most: usize,
        timeout: Option<Duration>,
        mut on_ready: impl FnMut(RawFd, Directions, bool),
    ) -> io::Result<()> {
        let mut fetch = |room: &mut [MaybeUninit<Event>], timeout: Option<Duration>| {
            // SAFETY: as in `apply`.
            let events: &[Event] = match unsafe { kevent(&self.0, &[], room, timeout) } {
                Err(Errno::INTR) => &[],
                events => events?.0,
            };
            for event in events {
                let is_last: bool = event.flags().contains(EventFlags::ONESHOT);
                match event.filter() {
                    EventFilter::Read(fd) => on_ready(fd, READ, is_last),
                    EventFilter::Write(fd) => on_ready(fd, WRITE, is_last),
                    _ => {}
                }
            }
            io::Result::Ok(events.len())
        };
        if fetch(&mut [const { MaybeUninit::uninit() }; BATCH], timeout)? == BATCH && most > BATCH {
            fetch(Vec::with_capacity(most).spare_capacity_mut(), Some(Duration::ZERO))?;
        }
        Ok(())
    }

    /// Each change asks for a receipt, so this fetches no event.
    fn apply<const N: usize>(&self, changes: [(EventFilter, EventFlags); N]) -> Result<(), Errno> {
        let changes: [Event; N] =
            changes.map(|(what, how)| Event::new(what, how | EventFlags::RECEIPT, null_mut()));
        let mut receipts: [Event; N] = changes;
        // SAFETY: rustix asks that each descriptor outlive the queue, and ours may not. That does no
        // harm. The kernel checks each number, and forgets a descriptor when it is closed. An event
        // holds no pointer of ours, and its number is only ever looked up, never read or closed.
        retry_on_intr(|| unsafe {
            kevent(&self.0, &changes, &mut receipts, Some(Duration::ZERO))
        })?;
        // `ENOENT` is for deleting a filter that is not there.
        let mut errors = receipts.iter().map(|receipt| receipt.data() as i32);
        let error: Option<i32> = errors.find(|error| ![0, libc::ENOENT].contains(error));
        error.map_or(Ok(()), |error| Err(Errno::from_raw_os_error(error)))
    }
}

fn wake_filter(flags: UserFlags) -> EventFilter {
    EventFilter::User { ident: 0, flags, user_flags: UserDefinedFlags::new(0) }
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        // Without `CLEAR`: FreeBSD would take that as an order to undo the trigger. The event is
        // there already, so this needs no memory and cannot fail.
        let _ = self.apply([(wake_filter(UserFlags::TRIGGER), EventFlags::empty())]);
    }
}
