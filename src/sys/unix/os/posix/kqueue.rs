//! A kqueue of sockets, used as mio and libuv use theirs. On Linux, `tests/stand_in` takes
//! this file's place.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use rustix::event::kqueue::{
    Event, EventFilter, EventFlags, UserDefinedFlags, UserFlags, kevent, kqueue,
};
use rustix::io::{Errno, FdFlags, fcntl_setfd, retry_on_intr};

use crate::sys::unix::os::terms::{BATCH, Directions, above_standard_streams};

/// Its descriptor is readable while it may have something to report. A wake ends its `wait`.
pub(super) struct Queue(OwnedFd);

impl Queue {
    pub(super) fn new() -> io::Result<Self> {
        let queue = Self(above_standard_streams(kqueue()?)?);
        fcntl_setfd(&queue, FdFlags::CLOEXEC)?;
        queue.apply([wake_event(EventFlags::ADD | EventFlags::CLEAR, UserFlags::empty())])?;
        Ok(queue)
    }

    /// Replaces what is wanted of a socket. It is reported if it is ready now, and whenever it
    /// becomes so. With `is_one_shot`, each direction is reported only once.
    pub(super) fn watch(&self, fd: RawFd, wanted: Directions, is_one_shot: bool) -> io::Result<()> {
        let add =
            EventFlags::ADD | if is_one_shot { EventFlags::ONESHOT } else { EventFlags::CLEAR };
        self.apply(filters(fd, wanted).map(|(filter, is_wanted)| {
            let flags = if is_wanted { add } else { EventFlags::DELETE };
            Event::new(filter, flags | EventFlags::RECEIPT, null_mut())
        }))
    }

    /// Reports up to `BATCH` events, and tells how many. Those of `again` come if they are still
    /// ready. It can return early with none.
    pub(super) fn wait(
        &self,
        again: impl Iterator<Item = (RawFd, Directions)>,
        timeout: Option<Duration>,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<usize> {
        // Adding a filter again makes the kernel test it again.
        let wanted = again.flat_map(|(fd, wanted)| filters(fd, wanted)).filter(|(_, is)| *is);
        let add = |(filter, _)| Event::new(filter, EventFlags::ADD | EventFlags::CLEAR, null_mut());
        let changes: Vec<Event> = wanted.map(add).collect();
        let mut room = [const { MaybeUninit::<Event>::uninit() }; BATCH];
        // SAFETY: the kernel checks each number, and forgets a socket when that is closed.
        let events = match unsafe { kevent(self, &changes, &mut room, timeout) } {
            Err(Errno::INTR) => return Ok(0), // The changes have been made.
            events => events?.0,
        };
        for event in &*events {
            match event.filter() {
                EventFilter::Read(fd) => on_ready(fd, [true, false]),
                EventFilter::Write(fd) => on_ready(fd, [false, true]),
                _ => {}
            }
        }
        Ok(events.len())
    }

    /// Each change asks for a receipt, so this fetches no event.
    fn apply<const COUNT: usize>(&self, changes: [Event; COUNT]) -> io::Result<()> {
        let mut receipts = changes;
        // SAFETY: as in `wait`.
        retry_on_intr(|| unsafe { kevent(self, &changes, &mut receipts, Some(Duration::ZERO)) })?;
        // `ENOENT` is for deleting a filter that is not there.
        let mut errors = receipts.iter().map(|receipt| receipt.data() as i32);
        let error = errors.find(|error| ![0, libc::ENOENT].contains(error));
        error.map_or(Ok(()), |error| Err(io::Error::from_raw_os_error(error)))
    }
}

fn filters(fd: RawFd, [read, write]: Directions) -> [(EventFilter, bool); 2] {
    [(EventFilter::Read(fd), read), (EventFilter::Write(fd), write)]
}

fn wake_event(change: EventFlags, flags: UserFlags) -> Event {
    let filter = EventFilter::User { ident: 0, flags, user_flags: UserDefinedFlags::new(0) };
    Event::new(filter, change | EventFlags::RECEIPT, null_mut())
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        // Without `CLEAR`: FreeBSD would take that as an order to undo the trigger.
        let trigger: Event = wake_event(EventFlags::empty(), UserFlags::TRIGGER);
        let _ = self.apply([trigger]); // The event is there, so this needs no memory.
    }
}

impl AsFd for Queue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
