//! The blocking wait for a list of handles.

use std::io;

use crate::handle::{Handle, Signaled, check_length};
use crate::sys;
use crate::timeout::Timeout;

/// Blocks until one of `handles` is signaled, and tells which. `None` means that time ran out.
///
/// The wait takes at most one signal, from the object that it reports. Of those already
/// signaled, the lowest index wins, so put what matters most first; where each must get its
/// turn, use a [`WaitSet`](crate::WaitSet). A handle may be listed twice. An empty list gives
/// `None` at once.
///
/// # Errors
///
/// No error takes a signal.
///
/// - [`InvalidInput`](io::ErrorKind::InvalidInput) for more than
///   [`MAX_HANDLES`](crate::MAX_HANDLES).
/// - The OS error for a handle that cannot be waited for. On Windows that is 6 for a null,
///   closed or pseudo handle, and 5 for one without `SYNCHRONIZE`; on Linux, `EBADF`.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use waitany::{Event, Timer, Waitable, wait_for_handles};
///
/// let stop = Event::new()?;
/// let timer = Timer::after(Duration::from_millis(5))?;
/// let first = wait_for_handles(&[stop.handle(), timer.handle()], Duration::from_secs(60))?;
/// assert!(first.is_some_and(|first| first.is(&timer)));
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "WaitForMultipleObjects", alias = "WaitAny", alias = "select", alias = "poll")]
pub fn wait_for_handles<'a>(
    handles: &[Handle<'a>],
    timeout: impl Into<Timeout>,
) -> io::Result<Option<Signaled<'a>>> {
    check_length(handles.len())?;
    if handles.is_empty() {
        return Ok(None);
    }
    let winner = sys::wait(handles, timeout.into().deadline())?;
    Ok(winner.map(|winner| Signaled::new(handles, winner)))
}
