//! The calls of macOS and FreeBSD: kqueue, `select` and pipes. `--cfg waitany_posix` builds it on
//! Linux too.

#[cfg_attr(target_os = "linux", path = "../linux/fifo.rs")]
mod fifo;
#[cfg_attr(target_os = "linux", path = "../../../../../tests/stand_in/kqueue.rs")]
mod kqueue;
mod pollers;
mod select;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use rustix::io::retry_on_intr;

pub(crate) use self::fifo::{is_named_fifo, is_one_free_byte_writable, reopen, reveal_end};
pub(crate) use self::kqueue::watch_exit;
pub(crate) use self::pollers::{OneShotPoller, Poller};
use self::select::{check_numbers, select};
use super::terms::{Directions, Listed, Mask, above_standard_streams};
use crate::sys::Direction;

const READ: Directions = [true, false];
const WRITE: Directions = [false, true];

/// The indexes of those that are ready, hung up or in error. Unless the timeout is zero, it can
/// return early with none. The `poll` of macOS rejects terminals, and hides a FIFO's end.
pub(crate) fn poll<'a>(
    listed: impl Iterator<Item = Listed<'a>> + Clone,
    timeout: Option<Duration>,
) -> io::Result<Mask> {
    let wanted =
        |(_, fd, direction): Listed<'a>| (fd.as_raw_fd(), [READ, WRITE][direction as usize]);
    check_numbers(listed.clone().map(|(_, fd, _)| fd.as_raw_fd()))?;
    let found = select(listed.clone().map(wanted), timeout)?;
    let ready = listed.filter(|&entry| found.binary_search(&wanted(entry)).is_ok());
    Ok(ready.fold(0, |mask, (index, ..)| mask | 1 << index))
}

/// Whether a readable descriptor is a FIFO at its end. On macOS a read would clear that end.
pub(crate) fn is_at_fragile_end(fd: BorrowedFd<'_>) -> io::Result<bool> {
    Ok(rustix::io::ioctl_fionread(fd) == Ok(0)
        && FileType::from_raw_mode(fstat(fd)?.st_mode).is_fifo()
        // One that we can write to has no end, and macOS counts 0 bytes in it whatever it holds.
        && fcntl_getfl(fd)? & OFlags::RWMODE == OFlags::RDONLY
        // Another reader may have taken the data that made it readable.
        && poll([(0, fd, Direction::Read)].into_iter(), Some(Duration::ZERO))? != 0)
}

/// A waker for a thread that sleeps on descriptors. It is readable from `notify` until `clear`.
pub(crate) struct Notifier {
    reader: OwnedFd,
    writer: OwnedFd,
}

impl Notifier {
    pub(crate) fn new() -> io::Result<Arc<Self>> {
        #[cfg(not(target_os = "macos"))]
        let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
        #[cfg(target_os = "macos")]
        let (reader, writer) = rustix::pipe::pipe()?;
        let reader = above_standard_streams(reader)?;
        let writer = above_standard_streams(writer)?;
        for end in [&reader, &writer] {
            // macOS has no `pipe2`.
            rustix::io::fcntl_setfd(end, rustix::io::FdFlags::CLOEXEC)?;
            rustix::io::ioctl_fionbio(end, true)?;
        }
        Ok(Arc::new(Self { reader, writer }))
    }

    /// Async-signal-safe, but it may change `errno`.
    pub(crate) fn notify(&self) {
        // macOS can interrupt even this write. Otherwise it fails only if the pipe is full.
        let _ = retry_on_intr(|| rustix::io::write(&self.writer, &[0]));
    }

    pub(crate) fn clear(&self) {
        let mut bytes = [0; 256];
        while retry_on_intr(|| rustix::io::read(&self.reader, &mut bytes)) == Ok(bytes.len()) {}
    }
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}
