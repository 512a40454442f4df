//! Win32 constants and calls, made safe.

use std::error::Error;
use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use crate::source::{Event, Process};
use crate::sys;
use crate::sys::windows::kernel::{self, handle};

/// Win32's "no timeout", for [`Timeout::from_raw_millis`](crate::Timeout::from_raw_millis).
pub const INFINITE: u32 = 0xFFFF_FFFF;

/// What a raw Win32 wait returns when time runs out. This crate's waits return `None` or `false`.
pub const WAIT_TIMEOUT: u32 = 0x102;

/// Win32's name for [`MAX_HANDLES`](crate::MAX_HANDLES).
pub const MAXIMUM_WAIT_OBJECTS: usize = sys::MAX_OBJECTS;

/// Creates an event that is unnamed, manual-reset, not signaled and not inherited, as
/// [`Event::new`] does. `try_into` turns it into an `OwnedHandle`.
///
/// # Errors
///
/// The OS error if Windows cannot create a handle.
#[doc(alias = "CreateEvent", alias = "CreateEventA", alias = "CreateEventW")]
#[doc(alias = "CreateWin32Event")]
pub fn create_win32_event() -> io::Result<Event> {
    Event::new()
}

/// Signals an event.
///
/// # Errors
///
/// OS error 6 if the handle is not an event's, and 5 if it lacks `EVENT_MODIFY_STATE`.
#[doc(alias = "SetEvent")]
pub fn set_event(event: impl AsHandle) -> io::Result<()> {
    kernel::set_event(event.as_handle())
}

/// Clears an event's signal.
///
/// # Errors
///
/// OS error 6 if the handle is not an event's, and 5 if it lacks `EVENT_MODIFY_STATE`.
#[doc(alias = "ResetEvent")]
pub fn reset_event(event: impl AsHandle) -> io::Result<()> {
    kernel::reset_event(event.as_handle())
}

/// Closes an `OwnedHandle` or an [`Event`] and, unlike dropping it, reports failure. An event stays
/// open for its clones and sets.
///
/// # Errors
///
/// OS error 6 for a null, closed or pseudo handle.
#[doc(alias = "CloseHandle")]
pub fn close_handle(
    handle: impl TryInto<OwnedHandle, Error: Into<Box<dyn Error + Send + Sync>>>,
) -> io::Result<()> {
    // An `OwnedHandle`'s own error is `Infallible`, which does not convert into an `io::Error`.
    let handle = handle.try_into().map_err(|error| error.into().downcast::<io::Error>());
    handle::close(handle.map_err(|error| error.map_or_else(io::Error::other, |error| *error))?)
}

/// Releases a mutex that this thread acquired in a blocking wait.
///
/// # Errors
///
/// OS error 288 if this thread does not own it, and 6 if the handle is not a mutex's.
#[doc(alias = "ReleaseMutex")]
pub fn release_mutex(mutex: impl AsHandle) -> io::Result<()> {
    kernel::release_mutex(mutex.as_handle())
}

/// Returns a process's exit code, or `None` while it runs. Unlike in Win32, 259 is a code like any
/// other.
///
/// # Errors
///
/// The OS error if the process's handle lacks the right to wait or to query.
///
/// # Examples
///
/// ```
/// use std::process::Command;
/// use waitany::{Process, win32};
///
/// let mut child = Command::new("cmd").args(["/c", "exit 259"]).spawn()?;
/// let process = Process::from_child(&mut child)?;
/// process.wait(None)?;
/// assert_eq!(win32::exit_code(&process)?, Some(259));
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "GetExitCodeProcess")]
pub fn exit_code(process: &Process) -> io::Result<Option<u32>> {
    process.inner.exit_code()
}
