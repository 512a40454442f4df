//! The two pollers, on `epoll`.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::Notifier;
use crate::sys::unix::os::terms::{Directions, timespec};
use crate::sys::{Deadline, Direction};

/// The event data of a poller's own notifier or timer. It is no descriptor's number.
const OWN: u64 = u64::MAX;

/// How many events the reactor takes at a time.
const BATCH: usize = 256;

/// A set's poller, which is level-triggered.
pub(crate) struct Poller {
    epoll: OwnedFd,
    /// Made for the first blocking wait.
    notifier: Option<Arc<Notifier>>,
    len: usize,
    events: Vec<Event>,
}

// SAFETY: an event's data can be a pointer, but ours are all numbers.
unsafe impl Send for Poller {}
// SAFETY: the same.
unsafe impl Sync for Poller {}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        Ok(Self { epoll, notifier: None, len: 0, events: Vec::new() })
    }

    /// False for a descriptor that is always ready, and is refused for that.
    pub(crate) fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        before: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        let (data, flags) = (EventData::new_u64(fd.as_raw_fd() as u64), flags(after));
        if before == [false; 2] {
            match epoll::add(&self.epoll, fd, data, flags) {
                Err(Errno::PERM) => return Ok(false),
                added => added?,
            }
            self.len += 1;
        } else if after == [false; 2] {
            self.len -= 1;
            epoll::delete(&self.epoll, fd)?;
        } else {
            epoll::modify(&self.epoll, fd, data, flags)?;
        }
        Ok(true)
    }

    /// Ends a `wait`.
    pub(crate) fn waker(&mut self) -> io::Result<Waker> {
        if let Some(notifier) = &self.notifier {
            return Ok(Arc::clone(notifier).into());
        }
        let notifier = Notifier::new()?;
        // Edge-triggered, so that each `notify` is reported once without ever being read.
        let flags = EventFlags::IN | EventFlags::ET;
        epoll::add(&self.epoll, notifier.as_fd(), EventData::new_u64(OWN), flags)?;
        Ok(Arc::clone(self.notifier.insert(notifier)).into())
    }

    /// Reports all that are ready. It can return early with none.
    pub(crate) fn wait(
        &mut self,
        until: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        // `epoll_wait` counts whole milliseconds, so `ppoll` sleeps out the last one.
        let sleep = until.next_sleep();
        let millis = sleep.map(|sleep| Duration::from_millis(sleep.as_millis() as u64));
        if millis == Some(Duration::ZERO) && sleep != millis {
            super::poll([(0, self.epoll.as_fd(), Direction::Read)].into_iter(), sleep)?;
        }
        self.events.clear();
        self.events.reserve(self.len + 1);
        let timeout = millis.map(timespec);
        match epoll::wait(&self.epoll, spare_capacity(&mut self.events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        self.events.iter().filter_map(decode).for_each(|(fd, ready)| on_ready(fd, ready));
        Ok(())
    }
}

/// The reactor's poller. It reports a descriptor once for each `arm`, and other threads can
/// change it during a `wait`.
pub(crate) struct OneShotPoller {
    epoll: OwnedFd,
    /// Epoll's own timeout would need a wake-up to change, and has only milliseconds.
    timer: OwnedFd,
}

impl OneShotPoller {
    /// Whether an armed descriptor's file stays open after the descriptor is closed.
    pub(crate) const KEEPS_FILES_OPEN: bool = false;

    pub(crate) fn new() -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        // On the clock that `Instant` reads.
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &timer, EventData::new_u64(OWN), EventFlags::IN)?;
        Ok(Self { epoll, timer })
    }

    pub(crate) fn arm(&self, fd: RawFd, wanted: Directions) -> io::Result<()> {
        let flags = flags(wanted) | EventFlags::ONESHOT;
        // One that has been reported stays in the list, switched off, until its file is closed.
        match self.control(libc::EPOLL_CTL_MOD, fd, flags) {
            Err(error) if error.raw_os_error() == Some(libc::ENOENT) => {
                self.control(libc::EPOLL_CTL_ADD, fd, flags)
            }
            modified => modified,
        }
    }

    pub(crate) fn disarm(&self, fd: RawFd) {
        // It fails only if it is gone already.
        let _ = self.control(libc::EPOLL_CTL_DEL, fd, EventFlags::empty());
    }

    /// By number, since the descriptor of a forgotten wait may be closed, and so cannot be borrowed.
    fn control(&self, operation: libc::c_int, fd: RawFd, flags: EventFlags) -> io::Result<()> {
        let mut event = libc::epoll_event { events: flags.bits(), u64: fd as u64 };
        // SAFETY: `event` is readable. The kernel checks the number, and changes only our own list.
        match unsafe { libc::epoll_ctl(self.epoll.as_raw_fd(), operation, fd, &mut event) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Every `wait` returns at once from then on, until this is called again.
    pub(crate) fn wake_at(&self, due: Deadline) {
        // Zero disarms.
        let delay =
            due.remaining().map_or(Duration::ZERO, |delay| delay.max(Duration::from_nanos(1)));
        let setting =
            Itimerspec { it_value: timespec(delay), it_interval: timespec(Duration::ZERO) };
        let _ = timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting); // It is valid.
    }

    pub(crate) fn wait(&self, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
        let mut events = [const { MaybeUninit::<Event>::uninit() }; BATCH];
        match epoll::wait(&self.epoll, &mut events, None) {
            Ok((events, _)) => ready.extend(events.iter().filter_map(decode)),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

fn flags([read, write]: Directions) -> EventFlags {
    let mut flags = EventFlags::empty();
    flags.set(EventFlags::IN, read);
    flags.set(EventFlags::OUT, write);
    flags
}

fn decode(&Event { flags, data }: &Event) -> Option<(RawFd, Directions)> {
    let ends = EventFlags::HUP | EventFlags::ERR;
    let ready = [EventFlags::IN, EventFlags::OUT].map(|wanted| flags.intersects(wanted | ends));
    (data.u64() != OWN).then_some((data.u64() as RawFd, ready))
}
