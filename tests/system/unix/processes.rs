//! A wait for a child leaves the reaping to the program.

use waitany::*;

#[cfg(target_os = "linux")]
use super::descriptors::WAYS;
use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
fn a_wait_never_reaps() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["sleep"]).spawn()?;
    let process = Process::from_child(&mut child)?;
    child.kill()?;
    for wait in WAYS {
        assert!(wait(process.handle(), Timeout::INFINITE)?);
    }
    assert!(std::fs::read_to_string(format!("/proc/{}/status", child.id()))?.contains("zombie"));
    child.wait().map(drop)
}

#[test]
fn a_child_that_was_reaped_behind_its_back_has_exited() {
    alone(|| {
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let mut child = child(&[]).spawn()?;
        eventually("it is gone", || Process::open(child.id()).is_err());
        assert!(Process::from_child(&mut child)?.wait(ZERO)?);
        assert_os_error(child.wait(), libc::ECHILD);
        Ok(())
    });
}
