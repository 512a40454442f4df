//! A child's exit where no descriptor can show it: a thread waits for it, and reaps nothing.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, test_kill_process, waitid};

use crate::sys::sync::{Mutex, lock};
use crate::sys::unix::os::thread;
use crate::sys::unix::wait::counter::{Counter, CounterKind};
use crate::sys::unix::wait::late_event::{LateEvent, Trigger};

/// The children that have a thread. It cannot be stopped before the exit, so each gets only one.
static FOLLOWED: Mutex<BTreeMap<i32, Arc<Counter>>> = Mutex::new(BTreeMap::new());

struct Child(Pid);

impl Trigger for Child {
    fn is_raised(&self, counter: &Counter) -> bool {
        counter.is_signaled()
            || matches!(has_exited(self.0, WaitIdOptions::NOHANG), Ok(true) | Err(Errno::CHILD))
    }
}

/// Raised once the child has exited, or `ESRCH`. For a process that is not our child, it returns
/// `refusal`.
pub(crate) fn watch_exit(pid: Pid, refusal: io::Error) -> io::Result<Arc<LateEvent>> {
    Ok(LateEvent::new(follow(pid, refusal)?, Child(pid)))
}

fn follow(pid: Pid, refusal: io::Error) -> io::Result<Arc<Counter>> {
    match has_exited(pid, WaitIdOptions::NOHANG) {
        Ok(false) => {}
        Ok(true) => return Ok(Counter::new(CounterKind::ManualReset, 1)),
        Err(Errno::CHILD) if test_kill_process(pid) == Err(Errno::SRCH) => {
            return Err(Errno::SRCH.into());
        }
        Err(Errno::CHILD) => return Err(refusal),
        Err(error) => return Err(error.into()),
    }
    let id = pid.as_raw_nonzero().get();
    let mut followed = lock(&FOLLOWED);
    if let Some(exit) = followed.get(&id) {
        return Ok(Arc::clone(exit));
    }
    thread::spawn("waitany-child", move || {
        let _ = has_exited(pid, WaitIdOptions::empty()); // `ECHILD` means that it has been reaped.
        let exit = lock(&FOLLOWED).remove(&id);
        let _ = exit.map(|exit| exit.raise(1)); // It can fail only for a semaphore.
    })?;
    Ok(Arc::clone(followed.entry(id).or_insert(Counter::new(CounterKind::ManualReset, 0))))
}

fn has_exited(pid: Pid, options: WaitIdOptions) -> Result<bool, Errno> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    retry_on_intr(|| waitid(WaitId::Pid(pid), options)).map(|status| status.is_some())
}
