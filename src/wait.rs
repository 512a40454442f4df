//! The blocking waits for a list of handles.

use std::io;

use crate::engine::wait_all;
use crate::handle::{AllSignaled, Handle, MAX_HANDLES, Signaled, too_many};
use crate::sys;
use crate::timeout::Timeout;

/// Blocks until one of `handles` is signaled, and returns that one. Returns `None` if time ran out.
///
/// The wait [takes](crate::guide::promises#one-signal) at most one signal, from the object that it
/// returns. If several are already signaled, the lowest index wins, so put what matters most first.
/// If each must get its turn, use a [`WaitSet`](crate::WaitSet). A handle may be listed twice. An
/// empty list returns `None` at once, whatever the timeout.
///
/// # Errors
///
/// A call that fails takes no signal.
///
/// - [`InvalidInput`](io::ErrorKind::InvalidInput) for more than [`MAX_HANDLES`].
/// - The OS error for a handle that cannot be waited for. On Windows that is 6 for a null,
///   closed or pseudo handle, and 5 for one without `SYNCHRONIZE`; on Unix, `EBADF`.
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
    if handles.len() > MAX_HANDLES {
        return Err(too_many(handles.len()));
    }
    if handles.is_empty() {
        return Ok(None);
    }
    let winner = sys::wait(handles, timeout.into().deadline())?;
    Ok(winner.map(|winner| Signaled::new(handles, winner)))
}

impl Handle<'_> {
    /// Blocks until this is signaled. Returns `false` if time ran out.
    ///
    /// It acquires a Win32 mutex, and cannot report that the mutex was abandoned. For that, use
    /// [`wait_for_handles`].
    ///
    /// # Errors
    ///
    /// The same as for [`wait_for_handles`].
    ///
    /// # Examples
    ///
    /// ```
    /// let socket = waitany::Socket::new(std::net::UdpSocket::bind("127.0.0.1:0")?)?;
    /// assert!(socket.writable().wait(std::time::Duration::from_secs(5))?);
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "WaitForSingleObject")]
    pub fn wait(self, timeout: impl Into<Timeout>) -> io::Result<bool> {
        Ok(wait_for_handles(&[self], timeout)?.is_some())
    }
}

/// Blocks until all of `handles` are signaled, and then takes all of their signals. If time runs
/// out, it takes none, and returns `None`.
///
/// It works in two steps:
///
/// 1. It waits until it has seen each timer, process, input, output pipe, socket, `Signals` and
///    Unix descriptor signaled. A wait takes nothing from those, so they may no longer be signaled
///    when it returns.
/// 2. It waits until the events, semaphores, mutexes and other Win32 handles are all signaled at
///    one moment, and takes their signals in that moment.
///
/// It takes nothing until then, so threads that each need several semaphores cannot deadlock. For
/// the same reason it may miss an event that is set and soon reset, and other waiters may overtake
/// it forever. An object that is listed twice counts once, even through two handles. An empty list
/// returns `Some` at once.
///
/// # Errors
///
/// The same as for [`wait_for_handles`]. A bad handle fails before the wait sleeps. A call that
/// fails takes no signal.
///
/// # Examples
///
/// ```
/// use waitany::{Semaphore, Timeout, Waitable, wait_for_all_handles};
///
/// let left = Semaphore::new(1, 1)?;
/// let right = Semaphore::new(0, 1)?;
/// let forks = [left.handle(), right.handle()];
/// assert!(wait_for_all_handles(&forks, Timeout::ZERO)?.is_none()); // and `left` is still free
/// right.release(1)?;
/// assert!(wait_for_all_handles(&forks, Timeout::ZERO)?.is_some());
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "WaitAll", alias = "bWaitAll")]
pub fn wait_for_all_handles(
    handles: &[Handle<'_>],
    timeout: impl Into<Timeout>,
) -> io::Result<Option<AllSignaled>> {
    if handles.len() > MAX_HANDLES {
        return Err(sys::error::invalid_input(format!(
            "cannot wait for all of {} handles: the limit is {MAX_HANDLES}",
            handles.len()
        )));
    }
    let outcome = wait_all(handles, timeout.into().deadline())?;
    Ok(outcome.map(|abandoned| AllSignaled { abandoned }))
}
