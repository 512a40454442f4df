//! What only Linux's pipes and FIFOs need.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, fcntl_getfl, fcntl_setfl, fstatfs, openat};
use rustix::io::{Errno, read, write};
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

/// Returns the same end of a pipe, with a non-blocking description of its own. Returns `None` if
/// the system does not allow that, as for another user's pipe or without `/proc`.
pub(crate) fn reopen(pipe: BorrowedFd<'_>) -> io::Result<Option<OwnedFd>> {
    let flags: OFlags = fcntl_getfl(pipe)?;
    let own: OwnedFd = match open_again(pipe, flags & OFlags::RWMODE) {
        Ok(own) => above_standard_streams(own)?,
        // A shortage is temporary, and must not decide how the pipe behaves from then on.
        Err(error @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => return Err(error.into()),
        Err(_) => return Ok(None),
    };
    // Packet mode cannot be asked for in `openat`.
    if flags.contains(OFlags::DIRECT) {
        fcntl_setfl(&own, OFlags::DIRECT | OFlags::NONBLOCK)?;
    }
    Ok(Some(own))
}

fn open_again(pipe: BorrowedFd<'_>, access: OFlags) -> Result<OwnedFd, Errno> {
    let flags: OFlags = access | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    // `/proc/self` is the first thread, which may have ended or have other descriptors.
    let path: String = format!("/proc/thread-self/fd/{}", pipe.as_raw_fd());
    // std uses `openat`, so a sandbox may allow only that, and kill the process on `open`.
    openat(CWD, path, flags, Mode::empty())
}

/// Whether this kernel calls a pipe with one free byte writable, as gVisor does and Linux does not.
pub(crate) fn is_one_free_byte_writable() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    // If the test fails, as when no descriptor is free, it is repeated next time.
    let known =
        ANSWER.get().or_else(|| try_one_free_byte().ok().map(|it| ANSWER.get_or_init(|| it)));
    known == Some(&true)
}

fn try_one_free_byte() -> io::Result<bool> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    let reader = above_standard_streams(reader)?;
    let writer = above_standard_streams(writer)?;
    while write(&writer, &[0; PIPE_BUF]).is_ok() {}
    read(&reader, &mut [0])?;
    Ok(poll(&mut [PollFd::new(&writer, PollFlags::OUT)], Some(&Timespec::default()))? > 0)
}
