//! Takes the place of `kqueue.rs` on Linux, so that the rest of that back end is tested there.
//!
//! It acts as a kqueue does, with the habits of FreeBSD's:
//! - It is level-triggered, reports only the directions that were asked for, and each by itself.
//! - When a pipe's reader goes, it reports the writer one last time, and then refuses it.
//! - It hears of a process's exit a moment late: here, not in the first wait after it.
//! - Each queue costs one descriptor, and a wake is a call on the queue.

#[path = "../../src/sys/unix/os/linux/epoll.rs"]
mod epoll;
#[path = "../../src/sys/unix/os/linux/pidfd.rs"]
mod pidfd;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use rustix::event::epoll::{CreateFlags, Event, EventData, EventFlags, add, create, modify, wait};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use self::epoll::{OWN, decode, flags, register, unregister, whole_millis};
pub(crate) use self::pidfd::watch_exit;
use super::{READ, WRITE, poll};
use crate::sys::sync::{Mutex, lock};
use crate::sys::unix::os::terms::{BATCH, Directions, NEITHER, above_standard_streams};

/// The magic numbers of what Linux calls file systems.
const PIPES: i64 = 0x5049_5045;
const SOCKETS: i64 = 0x534F_434B;
const PROCESSES: i64 = 0x5049_4446;
const ANONYMOUS: i64 = 0x0904_1934;

#[allow(clippy::unnecessary_cast, reason = "its type differs between targets")]
fn file_system(fd: RawFd) -> Option<i64> {
    let mut system = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the kernel checks the number, and fills in `system` if it succeeds.
    unsafe {
        (libc::fstatfs(fd, system.as_mut_ptr()) == 0).then(|| system.assume_init().f_type as i64)
    }
}

fn events_now(fd: RawFd) -> libc::c_short {
    let mut asked = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry, and the kernel checks its number.
    unsafe { libc::poll(&mut asked, 1, 0) };
    asked.revents
}

pub(super) fn suits_a_queue(fd: RawFd) -> bool {
    matches!(file_system(fd), Some(PIPES | SOCKETS | PROCESSES | ANONYMOUS))
}

pub(super) fn is_reported_late(fd: RawFd) -> bool {
    std::fs::read_link(format!("/proc/self/fd/{fd}"))
        .is_ok_and(|target| target.to_string_lossy().contains("pidfd"))
}

/// A descriptor that is always readable, which all queues share while there are any.
fn always_readable() -> io::Result<Arc<OwnedFd>> {
    static SHARED: Mutex<Weak<OwnedFd>> = Mutex::new(Weak::new());
    let mut shared = lock(&SHARED);
    if let Some(fd) = shared.upgrade() {
        return Ok(fd);
    }
    let fd: Arc<OwnedFd> = Arc::new(above_standard_streams(eventfd(1, EventfdFlags::CLOEXEC)?)?);
    *shared = Arc::downgrade(&fd);
    Ok(fd)
}

pub(super) struct Queue {
    epoll: OwnedFd,
    /// Edge-triggered, so this queue alone reports it, once, each time that a wake asks for it.
    wakes: Arc<OwnedFd>,
    /// By descriptor.
    filters: Mutex<Vec<Filter>>,
}

#[derive(Clone, Copy, Default)]
struct Filter {
    wanted: Directions,
    is_one_shot: bool,
    is_pipe: bool,
    is_late: bool,
}

impl Queue {
    pub(super) fn new() -> io::Result<Self> {
        let wakes: Arc<OwnedFd> = always_readable()?;
        let epoll = above_standard_streams(create(CreateFlags::CLOEXEC)?)?;
        add(&epoll, &wakes, EventData::new_u64(OWN), EventFlags::ET)?;
        Ok(Self { epoll, wakes, filters: Mutex::default() })
    }

    pub(super) fn number(&self) -> RawFd {
        self.epoll.as_raw_fd()
    }

    pub(super) fn watch(&self, fd: RawFd, wanted: Directions, is_one_shot: bool) -> io::Result<()> {
        if wanted == NEITHER {
            unregister(&self.epoll, fd);
            return Ok(());
        }
        let is_pipe: bool = file_system(fd) == Some(PIPES);
        if is_pipe && wanted == WRITE && events_now(fd) & libc::POLLERR != 0 {
            return Err(Errno::PIPE.into());
        }
        let is_late: bool = !is_one_shot && is_reported_late(fd) && events_now(fd) == 0;
        let mut filters = lock(&self.filters);
        let count: usize = filters.len().max(fd as usize + 1);
        filters.resize(count, Filter::default());
        filters[fd as usize] = Filter { wanted, is_one_shot, is_pipe, is_late };
        let mode = if is_one_shot { EventFlags::ONESHOT } else { EventFlags::empty() };
        register(&self.epoll, fd, flags(wanted) | mode)
    }

    pub(super) fn wait(
        &self,
        most: usize,
        timeout: Option<Duration>,
        mut on_ready: impl FnMut(RawFd, Directions, bool),
    ) -> io::Result<()> {
        let mut fetch = |room: &mut [MaybeUninit<Event>], timeout: Option<Duration>| {
            let timeout = whole_millis(&self.epoll, timeout)?;
            let events: &[Event] = match wait(&self.epoll, room, timeout.as_ref()) {
                Err(Errno::INTR) => &[],
                events => events?.0,
            };
            events.iter().for_each(|event| self.report(event, &mut on_ready));
            io::Result::Ok(events.len())
        };
        if fetch(&mut [const { MaybeUninit::uninit() }; BATCH], timeout)? == BATCH && most > BATCH {
            fetch(Vec::with_capacity(most).spare_capacity_mut(), Some(Duration::ZERO))?;
        }
        Ok(())
    }

    fn report(&self, event: &Event, on_ready: &mut impl FnMut(RawFd, Directions, bool)) {
        let Some((fd, ready)) = decode(event) else { return };
        let filter: &mut Filter = &mut lock(&self.filters)[fd as usize];
        if std::mem::take(&mut filter.is_late) {
            return;
        }
        let is_broken: bool = filter.is_pipe && { event.flags }.contains(EventFlags::ERR);
        if is_broken && !filter.is_one_shot {
            unregister(&self.epoll, fd);
        }
        for (at, direction) in [READ, WRITE].into_iter().enumerate() {
            if ready[at] && filter.wanted[at] {
                on_ready(fd, direction, filter.is_one_shot || is_broken);
            }
        }
    }
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        let edge: EventFlags = EventFlags::IN | EventFlags::ET;
        // It is in the list already, so this needs no memory and cannot fail.
        let _ = modify(&self.epoll, &self.wakes, EventData::new_u64(OWN), edge);
    }
}
