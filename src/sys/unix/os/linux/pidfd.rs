//! A process's exit on Linux.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::sys::unix::os::terms::above_standard_streams;

/// A descriptor that is readable once the process has exited, or `ESRCH`.
pub(crate) fn watch_exit(pid: Pid) -> io::Result<Option<OwnedFd>> {
    match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(fd) => above_standard_streams(fd).map(Some),
        // The id is a thread's, on older and on newer kernels.
        Err(Errno::INVAL | Errno::NOENT) => Err(Errno::SRCH.into()),
        Err(cause @ (Errno::NOSYS | Errno::PERM)) => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            format!(
                "waiting for a process that is not our child needs pidfd_open, which came with \
                 Linux 5.3 and which some sandboxes refuse: {cause}"
            ),
        )),
        Err(error) => Err(error.into()),
    }
}
