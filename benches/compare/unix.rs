//! What the rows need of Unix, and the rows that every Unix back end has.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod linux;

use std::io;
use std::os::fd::AsRawFd;

pub const ACTIVITY: &str = "Thread sleeps";
pub const SET_SIZES: &[usize] = &[1000, 10_000, 100_000];

pub fn activity() -> Option<u64> {
    let mut usage = unsafe { std::mem::zeroed() };
    (unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) } == 0)
        .then_some(usage.ru_nvcsw as u64)
}

/// Only Linux lets a thread ask for that.
pub fn run_only_when_idle() {
    #[cfg(target_os = "linux")]
    assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) }, 0);
}

pub fn with_stdin<T>(pipe: io::PipeReader, work: impl FnOnce() -> T) -> T {
    assert_eq!(unsafe { libc::dup2(pipe.as_raw_fd(), 0) }, 0);
    work()
}

/// Only Windows needs a second process.
pub fn run_as_helper() -> io::Result<bool> {
    Ok(false)
}

pub fn run() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    linux::run()?;
    Ok(())
}
