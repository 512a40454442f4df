//! What the pipes and FIFOs of macOS and FreeBSD need.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};

pub(crate) fn is_named_fifo(pipe: BorrowedFd<'_>) -> bool {
    !is_in_no_file_system(pipe.as_raw_fd())
}

/// By number, since the descriptor of a forgotten wait may be closed.
pub(super) fn is_in_no_file_system(fd: RawFd) -> bool {
    let mut system = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: `system` is writable, and the kernel checks the number.
    let has_failed: bool = unsafe { libc::fstatfs(fd, system.as_mut_ptr()) } != 0;
    // Any other error says nothing about that.
    has_failed && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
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
pub(crate) fn reopen(_: BorrowedFd<'_>) -> io::Result<Option<OwnedFd>> {
    Ok(None)
}

/// These systems call a pipe writable only if it has room for `PIPE_BUF` bytes.
pub(crate) fn is_one_free_byte_writable() -> bool {
    false
}
