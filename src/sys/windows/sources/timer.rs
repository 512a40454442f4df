//! A manual-reset waitable timer, filtered by the clock: the kernel's can be a tick off.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CREATE_WAITABLE_TIMER_MANUAL_RESET,
    CreateWaitableTimerExW, SetWaitableTimer, TIMER_ALL_ACCESS,
};

use crate::sys::Deadline;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::error::{check, error_code};
use crate::sys::windows::kernel::handle::own;
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};

/// A century, which is far from overflowing the kernel's sums. A stopped timer is armed for this
/// long, because cancelling would leave its signal standing.
const LONGEST_DELAY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct Timer {
    owned: OwnedObject,
    clocked: Arc<Clocked>,
}

struct Clocked {
    handle: OwnedHandle,
    due: Mutex<Deadline>,
}

impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        let handle = match create(CREATE_WAITABLE_TIMER_HIGH_RESOLUTION) {
            // Windows before 10 version 1803.
            Err(error) if error_code(&error) == ERROR_INVALID_PARAMETER => create(0),
            created => created,
        }?;
        let clocked = Arc::new(Clocked { handle, due: Mutex::new(Deadline::Never) });
        Ok(Self { owned: OwnedObject::filtered(clocked.clone()), clocked })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    /// Clears the signal until `due`.
    pub(crate) fn arm(&self, due: Deadline) -> io::Result<()> {
        let mut current = lock_if_alive(&self.clocked.due)?;
        self.clocked.arm(due).map(|()| *current = due)
    }
}

fn create(flags: u32) -> io::Result<OwnedHandle> {
    let flags = flags | CREATE_WAITABLE_TIMER_MANUAL_RESET;
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateWaitableTimerExW(null(), null(), flags, TIMER_ALL_ACCESS)) }
}

impl Clocked {
    fn arm(&self, due: Deadline) -> io::Result<()> {
        let delay = due.remaining().map_or(LONGEST_DELAY, |delay| delay.min(LONGEST_DELAY));
        // In units of 100 ns, and negative for "from now".
        let when = -(delay.as_nanos().div_ceil(100).max(1) as i64);
        // SAFETY: the handle is a timer's, `when` is readable, and there is no routine.
        check(unsafe { SetWaitableTimer(self.handle.as_raw_handle(), &when, 0, None, null(), 0) })
    }
}

impl AsHandle for Clocked {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

impl Filter for Clocked {
    fn is_ready(&self) -> io::Result<bool> {
        Ok(lock_if_alive(&self.due)?.has_passed())
    }

    fn confirm(&self) -> io::Result<bool> {
        let due = lock_if_alive(&self.due)?;
        if due.has_passed() { Ok(true) } else { self.arm(*due).map(|()| false) }
    }
}
