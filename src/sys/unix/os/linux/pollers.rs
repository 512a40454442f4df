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
use super::epoll::{OWN, decode, flags, register, unregister, whole_millis};
use crate::sys::Deadline;
use crate::sys::unix::os::terms::{BATCH, Directions, NEITHER, above_standard_streams, timespec};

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
        let epoll = above_standard_streams(epoll::create(CreateFlags::CLOEXEC)?)?;
        Ok(Self { epoll, notifier: None, len: 0, events: Vec::new() })
    }

    /// Returns false for a descriptor that epoll rejects because it is always ready, such as a
    /// regular file.
    pub(crate) fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        before: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        let data = EventData::new_u64(fd.as_raw_fd() as u64);
        let flags = flags(after);
        if before == NEITHER {
            match epoll::add(&self.epoll, fd, data, flags) {
                Err(Errno::PERM) => return Ok(false),
                added => added?,
            }
            self.len += 1;
        } else if after == NEITHER {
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
        let timeout = whole_millis(&self.epoll, until.next_sleep())?;
        self.events.clear();
        self.events.reserve(self.len + 1);
        match epoll::wait(&self.epoll, spare_capacity(&mut self.events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        for (fd, ready) in self.events.iter().filter_map(decode) {
            on_ready(fd, ready);
        }
        Ok(())
    }

    /// A `wait` misses nothing here.
    pub(crate) fn late(&self) -> io::Result<[(RawFd, Directions); 0]> {
        Ok([])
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
        let epoll = above_standard_streams(epoll::create(CreateFlags::CLOEXEC)?)?;
        // On the clock that `Instant` reads.
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let timer = above_standard_streams(timer)?;
        epoll::add(&epoll, &timer, EventData::new_u64(OWN), EventFlags::IN)?;
        Ok(Self { epoll, timer })
    }

    pub(crate) fn arm(&self, fd: RawFd, wanted: Directions) -> io::Result<()> {
        register(&self.epoll, fd, flags(wanted) | EventFlags::ONESHOT)
    }

    pub(crate) fn disarm(&self, fd: RawFd) {
        unregister(&self.epoll, fd);
    }

    /// Once `due` has passed, every `wait` returns at once, until this is called again.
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
