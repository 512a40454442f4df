//! What only Linux's pipes and FIFOs need.

use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::fs::{Mode, OFlags, fstatfs, open};
use rustix::io::ioctl_fionread;

pub(crate) fn is_named_fifo(pipe: BorrowedFd<'_>) -> bool {
    const UNNAMED_PIPES: rustix::fs::FsWord = 0x5049_5045;
    fstatfs(pipe).is_ok_and(|system| system.f_type != UNNAMED_PIPES)
}

/// A reader that opened a FIFO while it had no writer is told of no end until a writer has come and
/// gone, even if an earlier one has left data. So for such a FIFO, be that writer, if allowed to.
pub(crate) fn reveal_end(fifo: BorrowedFd<'_>) {
    if ioctl_fionread(fifo).is_ok_and(|queued| queued > 0) && is_named_fifo(fifo) {
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        drop(open(format!("/proc/self/fd/{}", fifo.as_raw_fd()), flags, Mode::empty()));
    }
}

/// How many more bytes fit.
pub(crate) fn pipe_room(pipe: BorrowedFd<'_>) -> Option<usize> {
    rustix::pipe::fcntl_getpipe_size(pipe).ok()?.checked_sub(ioctl_fionread(pipe).ok()? as usize)
}
