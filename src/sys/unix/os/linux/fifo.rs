//! What only Linux's pipes and FIFOs need.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_getfl, fcntl_setfl, fstat, fstatfs, open};
use rustix::io::{read, write};
use rustix::pipe::{PIPE_BUF, PipeFlags, pipe_with};

use crate::sys::unix::os::terms::above_standard_streams;

pub(crate) fn is_named_fifo(pipe: BorrowedFd<'_>) -> bool {
    const UNNAMED_PIPES: rustix::fs::FsWord = 0x5049_5045;
    !fstatfs(pipe).is_ok_and(|system| system.f_type == UNNAMED_PIPES)
}

/// Opens the FIFO for writing, if allowed to, and closes it.
pub(crate) fn reveal_end(fifo: BorrowedFd<'_>) {
    drop(open_again(fifo, OFlags::WRONLY));
}

/// The same end of a pipe, with a description of its own that is non-blocking. `None` if the system
/// refuses, as it does for another user's pipe, or without `/proc`.
pub(crate) fn reopen(pipe: BorrowedFd<'_>) -> Option<OwnedFd> {
    let flags: OFlags = fcntl_getfl(pipe).ok()?;
    let own: OwnedFd = open_again(pipe, flags & OFlags::RWMODE)?;
    // Packet mode cannot be asked for in `open`.
    if flags.contains(OFlags::DIRECT) {
        fcntl_setfl(&own, OFlags::DIRECT | OFlags::NONBLOCK).ok()?;
    }
    // A thread can have a table of descriptors of its own, which `/proc/self` does not show.
    let (old, new) = (fstat(pipe).ok()?, fstat(&own).ok()?);
    ((old.st_dev, old.st_ino) == (new.st_dev, new.st_ino)).then_some(own)
}

fn open_again(pipe: BorrowedFd<'_>, access: OFlags) -> Option<OwnedFd> {
    let flags: OFlags = access | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let fd = open(format!("/proc/self/fd/{}", pipe.as_raw_fd()), flags, Mode::empty());
    above_standard_streams(fd.ok()?).ok()
}

/// Whether this kernel calls a pipe with one free byte writable, as gVisor does and Linux does not.
pub(crate) fn is_one_free_byte_writable() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    // A trial that fails, as for want of descriptors, is made again next time.
    let known =
        ANSWER.get().or_else(|| try_one_free_byte().ok().map(|it| ANSWER.get_or_init(|| it)));
    known == Some(&true)
}

fn try_one_free_byte() -> io::Result<bool> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    let (reader, writer) = (above_standard_streams(reader)?, above_standard_streams(writer)?);
    while write(&writer, &[0; PIPE_BUF]).is_ok() {}
    read(&reader, &mut [0])?;
    Ok(poll(&mut [PollFd::new(&writer, PollFlags::OUT)], Some(&Timespec::default()))? > 0)
}
