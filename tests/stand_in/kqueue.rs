//! Takes the place of `kqueue.rs` on Linux, so that the rest of this back end is tested there.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{Errno, write};

use super::epoll::{OWN, decode, flags, register, unregister, whole_millis};
use crate::sys::unix::os::terms::{BATCH, Directions, above_standard_streams};

pub(super) struct Queue {
    epoll: OwnedFd,
    wakes: OwnedFd,
}

impl Queue {
    pub(super) fn new() -> io::Result<Self> {
        let wakes = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let wakes = above_standard_streams(wakes)?;
        let epoll = above_standard_streams(epoll::create(CreateFlags::CLOEXEC)?)?;
        epoll::add(&epoll, &wakes, EventData::new_u64(OWN), EventFlags::IN | EventFlags::ET)?;
        Ok(Self { epoll, wakes })
    }

    pub(super) fn watch(&self, fd: RawFd, wanted: Directions, is_one_shot: bool) -> io::Result<()> {
        if wanted == [false; 2] {
            unregister(&self.epoll, fd);
            return Ok(());
        }
        let mode = if is_one_shot { EventFlags::ONESHOT } else { EventFlags::empty() };
        register(&self.epoll, fd, flags(wanted) | mode)
    }

    /// It is level-triggered, and so needs no reminder of what to report again.
    pub(super) fn wait(
        &self,
        _again: impl Iterator<Item = (RawFd, Directions)>,
        timeout: Option<Duration>,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<usize> {
        let mut room = [const { MaybeUninit::<Event>::uninit() }; BATCH];
        let events =
            match epoll::wait(self, &mut room, whole_millis(&self.epoll, timeout)?.as_ref()) {
                Err(Errno::INTR) => return Ok(0),
                events => events?.0,
            };
        events.iter().filter_map(decode).for_each(|(fd, ready)| on_ready(fd, ready));
        Ok(events.len())
    }
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        let _ = write(&self.wakes, &1_u64.to_ne_bytes()); // The count will never be full.
    }
}

impl AsFd for Queue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
