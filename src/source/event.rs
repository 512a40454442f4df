use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sys;

/// A flag that threads and tasks can wait for.
///
/// A manual-reset event stays signaled until [`reset`](Self::reset), and wakes every waiter. An
/// auto-reset event wakes one waiter, and that wait resets it. Clones refer to the same event.
///
/// # Examples
///
/// ```
/// use waitany::Event;
///
/// let done = Event::new()?;
/// let worker = std::thread::spawn({
///     let done = done.clone();
///     move || done.set()
/// });
/// assert!(done.wait(None)?);
/// # worker.join().unwrap()?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Event {
    pub(crate) inner: sys::Event,
}

source!(Event, "the event is set, and resets it if it is auto-reset");

impl Event {
    /// Creates a manual-reset event that is not signaled.
    ///
    /// # Errors
    ///
    /// The OS error if Windows cannot create a handle.
    #[doc(alias = "CreateEvent", alias = "CreateEventW", alias = "ManualResetEvent")]
    pub fn new() -> io::Result<Self> {
        sys::Event::manual_reset().map(|inner| Self { inner })
    }

    /// Creates an auto-reset event that is not signaled.
    ///
    /// # Errors
    ///
    /// The OS error if Windows cannot create a handle.
    #[doc(alias = "AutoResetEvent")]
    pub fn auto_reset() -> io::Result<Self> {
        sys::Event::auto_reset().map(|inner| Self { inner })
    }

    /// Signals the event. Setting one that is already signaled changes nothing.
    ///
    /// # Errors
    ///
    /// The OS error if the event came from a handle without the right to change it.
    #[doc(alias = "SetEvent")]
    pub fn set(&self) -> io::Result<()> {
        self.inner.set()
    }

    /// Clears the signal. Threads that were already blocked on the event when it was set still wake
    /// up. An async wait or a set may miss a `set` that is soon followed by this.
    ///
    /// # Errors
    ///
    /// The OS error if the event came from a handle without the right to change it.
    #[doc(alias = "ResetEvent")]
    pub fn reset(&self) -> io::Result<()> {
        self.inner.reset()
    }

    /// Returns a waker that sets this event. Poll a future or a channel with it, and then block on
    /// the event. That wait returns when it is time to poll again.
    ///
    /// If the event cannot be set, a wake does nothing.
    ///
    /// ```
    /// use std::task::{Context, Poll};
    /// use waitany::Event;
    ///
    /// let news = Event::auto_reset()?;
    /// let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    /// std::thread::spawn(move || sender.send("hello"));
    ///
    /// let waker = news.waker();
    /// while receiver.poll_recv(&mut Context::from_waker(&waker)) == Poll::Pending {
    ///     news.wait(None)?; // or a list or a set that has `news` in it
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    #[must_use]
    pub fn waker(&self) -> Waker {
        Arc::new(SetOnWake(self.clone())).into()
    }
}

struct SetOnWake(Event);

impl Wake for SetOnWake {
    fn wake(self: Arc<Self>) {
        let _ = self.0.set(); // A waker cannot report an error.
    }
}
