//! The calls of Linux: `ppoll`, `epoll`, `eventfd`, `timerfd` and `pidfd`.

mod epoll;
mod fifo;
mod pidfd;
mod pollers;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;
use std::{array, io};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd};
use rustix::io::Errno;

pub(crate) use self::fifo::{is_named_fifo, is_one_free_byte_writable, reopen, reveal_end};
pub(crate) use self::pidfd::watch_exit;
pub(crate) use self::pollers::{OneShotPoller, Poller};
use super::terms::{Listed, Mask, above_standard_streams, timespec};
use crate::sys::{Direction, MAX_OBJECTS};

/// The indexes of those that are ready, hung up or in error. Unless the timeout is zero, it can
/// return early with none.
pub(crate) fn poll<'a>(
    listed: impl Iterator<Item = Listed<'a>> + Clone,
    timeout: Option<Duration>,
) -> io::Result<Mask> {
    let request = |(_, fd, direction): Listed<'a>| {
        // The kernel would silently skip a negative number.
        if fd.as_raw_fd() < 0 {
            return Err(Errno::BADF);
        }
        let flags = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        Ok(PollFd::from_borrowed_fd(fd, flags))
    };
    let mut requests = listed.clone().map(request);
    let Some(first) = requests.next().transpose()? else { return Ok(0) };
    let mut fds: [PollFd<'a>; MAX_OBJECTS + 1] = array::from_fn(|_| first.clone());
    let mut count = 1;
    for request in requests {
        fds[count] = request?;
        count += 1;
    }
    loop {
        match sleep(&mut fds[..count], timeout) {
            Err(Errno::INTR) if timeout == Some(Duration::ZERO) => {}
            Ok(0) | Err(Errno::INTR) => return Ok(0),
            Ok(_) => break,
            Err(error) => return Err(error.into()),
        }
    }
    listed.zip(&fds).try_fold(0, |ready, ((index, ..), fd)| match fd.revents() {
        events if events.is_empty() => Ok(ready),
        events if events.contains(PollFlags::NVAL) => Err(Errno::BADF.into()),
        _ => Ok(ready | 1 << index),
    })
}

/// When a stopped process continues, `ppoll` sleeps for the time that was left at the stop, while
/// `poll` keeps its deadline. So `ppoll` gets only the last part of a millisecond.
fn sleep(fds: &mut [PollFd<'_>], timeout: Option<Duration>) -> Result<usize, Errno> {
    let Some(millis @ 1..) = timeout.map(|timeout| timeout.as_millis()) else {
        return rustix::event::poll(fds, timeout.map(timespec).as_ref());
    };
    let millis = millis.try_into().unwrap_or(libc::c_int::MAX);
    // SAFETY: a `PollFd` is documented to be a `struct pollfd`, and there are that many.
    let ready = unsafe { libc::poll(fds.as_mut_ptr().cast(), fds.len() as libc::nfds_t, millis) };
    usize::try_from(ready)
        .map_err(|_| Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
}

/// No read clears the end of a FIFO here.
pub(crate) fn is_at_fragile_end(_: BorrowedFd<'_>) -> io::Result<bool> {
    Ok(false)
}

/// A waker for a thread that sleeps on descriptors. It is readable from `notify` until `clear`.
pub(crate) struct Notifier(OwnedFd);

impl Notifier {
    pub(crate) fn new() -> io::Result<Arc<Self>> {
        let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self(above_standard_streams(fd)?)))
    }

    /// Async-signal-safe, but it may change `errno`.
    pub(crate) fn notify(&self) {
        // It fails only if the count is full, and then it is readable anyway.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    pub(crate) fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]); // It fails only if it is clear already.
    }
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}
