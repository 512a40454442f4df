//! What the pipes and FIFOs of macOS and FreeBSD need.

use std::os::fd::{BorrowedFd, OwnedFd};

pub(crate) fn is_named_fifo(pipe: BorrowedFd<'_>) -> bool {
    // An unnamed pipe is in no file system.
    rustix::fs::fstatfs(pipe).is_ok()
}

/// Opens the FIFO for writing, if allowed to, and closes it. macOS has no way to do that without
/// its path.
pub(crate) fn reveal_end(_fifo: BorrowedFd<'_>) {
    #[cfg(target_os = "freebsd")]
    {
        use rustix::fs::{Mode, OFlags, openat};
        let same_file = OFlags::from_bits_retain(libc::O_EMPTY_PATH as _);
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | same_file;
        drop(openat(_fifo, "", flags, Mode::empty()));
    }
}

/// These systems cannot give a pipe a second description.
pub(crate) fn reopen(_: BorrowedFd<'_>) -> Option<OwnedFd> {
    None
}

/// These systems call a pipe writable only if it has room for `PIPE_BUF` bytes.
pub(crate) fn is_one_free_byte_writable() -> bool {
    false
}
