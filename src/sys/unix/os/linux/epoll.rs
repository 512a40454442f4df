//! What all users of an `epoll` need.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::Timespec;
use rustix::event::epoll::{Event, EventFlags};

use super::poll;
use crate::sys::Direction;
use crate::sys::unix::os::terms::{Directions, timespec};

/// The event data of a poller's own notifier or timer. It is no descriptor's number.
pub(super) const OWN: u64 = u64::MAX;

/// Adds a descriptor, or changes what is wanted of it. A one-shot descriptor that has fired stays
/// in the list, switched off, until its file is closed. So try a change first.
pub(super) fn register(epoll: &OwnedFd, fd: RawFd, flags: EventFlags) -> io::Result<()> {
    match control(epoll, libc::EPOLL_CTL_MOD, fd, flags) {
        Err(error) if error.raw_os_error() == Some(libc::ENOENT) => {
            control(epoll, libc::EPOLL_CTL_ADD, fd, flags)
        }
        modified => modified,
    }
}

pub(super) fn unregister(epoll: &OwnedFd, fd: RawFd) {
    // It fails only if it has been removed already.
    let _ = control(epoll, libc::EPOLL_CTL_DEL, fd, EventFlags::empty());
}

/// By number, since the descriptor of a forgotten wait may be closed, and so cannot be borrowed.
fn control(
    epoll: &OwnedFd,
    operation: libc::c_int,
    fd: RawFd,
    flags: EventFlags,
) -> io::Result<()> {
    let mut event = libc::epoll_event { events: flags.bits(), u64: fd as u64 };
    // SAFETY: `event` is readable. The kernel checks the number, and changes only our own list.
    match unsafe { libc::epoll_ctl(epoll.as_raw_fd(), operation, fd, &mut event) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The timeout for `epoll_wait`, which counts whole milliseconds. If less than one is left, this
/// sleeps through it first.
pub(super) fn whole_millis(
    epoll: &OwnedFd,
    sleep: Option<Duration>,
) -> io::Result<Option<Timespec>> {
    let millis = sleep.map(|sleep| Duration::from_millis(sleep.as_millis() as u64));
    if millis == Some(Duration::ZERO) && sleep != millis {
        poll([(0, epoll.as_fd(), Direction::Read)].into_iter(), sleep)?;
    }
    Ok(millis.map(timespec))
}

pub(super) fn flags([read, write]: Directions) -> EventFlags {
    let mut flags = EventFlags::empty();
    flags.set(EventFlags::IN, read);
    flags.set(EventFlags::OUT, write);
    flags
}

pub(super) fn decode(&Event { flags, data }: &Event) -> Option<(RawFd, Directions)> {
    let ends = EventFlags::HUP | EventFlags::ERR;
    let ready = [EventFlags::IN, EventFlags::OUT].map(|wanted| flags.intersects(wanted | ends));
    (data.u64() != OWN).then_some((data.u64() as RawFd, ready))
}
