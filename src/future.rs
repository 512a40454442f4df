//! The async wait for a list of handles or for one source.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use pin_project_lite::pin_project;

use crate::budget::Budget;
use crate::engine::AsyncWait;
use crate::handle::{Handle, MAX_HANDLES, Signaled, too_many};
use crate::sys::{Deadline, Winner};
use crate::timeout::Timeout;

/// The async form of [`wait_for_handles`](crate::wait_for_handles). It works on any executor.
///
/// The timeout runs from this call; the wait itself starts at the first poll. Of the objects
/// signaled by then, the lowest index wins. After that, any signaled one may.
///
/// # Errors
///
/// The same as for `wait_for_handles`, and also:
///
/// - [`Unsupported`](io::ErrorKind::Unsupported) for a Win32 mutex, because a background thread
///   would become its owner. The mutex is not acquired.
/// - The OS error if a thread, a handle or a descriptor cannot be created.
///
/// # Cancel safety
///
/// It is cancel safe. If the future has taken a signal in the background, dropping it [gives that
/// back](crate::guide::promises#giving-back) to the object before `drop` returns. That can fail for
/// a few Win32 objects that were created outside this crate. [`cancel`](WaitFuture::cancel) and
/// [`cancel_on`](WaitFuture::cancel_on) never lose a signal, because they return it to you.
///
/// # Examples
///
/// ```
/// use waitany::{Event, Waitable, wait_for_handles_async};
///
/// # futures_lite::future::block_on(async {
/// let stop = Event::new()?;
/// let work = Event::auto_reset()?;
/// work.set()?;
/// let first = wait_for_handles_async(&[stop.handle(), work.handle()], None).await?;
/// assert!(first.is_some_and(|first| first.is(&work)));
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
#[doc(alias = "RegisterWaitForSingleObject", alias = "WaitForHandlesAsync")]
pub fn wait_for_handles_async<'a>(
    handles: &[Handle<'a>],
    timeout: impl Into<Timeout>,
) -> WaitFuture<'a> {
    let (handles, stage): (Box<[Handle<'a>]>, Stage) = match handles.len() {
        ..=MAX_HANDLES => (handles.into(), Stage::Running(AsyncWait::default())),
        length => (Box::default(), Stage::TooLong(length)),
    };
    let deadline: Deadline = timeout.into().deadline();
    WaitFuture { handles, deadline, stage, budget: Budget::default() }
}

impl<'a> Handle<'a> {
    /// The async form of [`wait`](Self::wait). It works on any executor. The timeout runs from this
    /// call.
    ///
    /// # Errors
    ///
    /// The same as for [`wait_for_handles_async`].
    ///
    /// # Cancel safety
    ///
    /// The same as for [`wait_for_handles_async`].
    ///
    /// # Examples
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let socket = waitany::Socket::new(std::net::UdpSocket::bind("127.0.0.1:0")?)?;
    /// assert!(socket.writable().wait_async(None).await?);
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn wait_async(self, timeout: impl Into<Timeout>) -> SourceFuture<'a> {
        SourceFuture(wait_for_handles_async(&[self], timeout))
    }
}

/// The future of [`wait_for_handles_async`]. It borrows the objects, but not their list.
///
/// # Cancel safety
///
/// Dropping it [gives back](crate::guide::promises#giving-back) any signal that it had taken.
#[must_use = "a future waits only while it is polled"]
pub struct WaitFuture<'a> {
    handles: Box<[Handle<'a>]>,
    deadline: Deadline,
    stage: Stage,
    budget: Budget,
}

enum Stage {
    TooLong(usize),
    Running(AsyncWait),
    Ended,
}

type WaitResult<'a> = io::Result<Option<Signaled<'a>>>;

impl<'a> WaitFuture<'a> {
    /// Cancels the wait once `token` is ready. It then returns `Ok(None)`.
    ///
    /// The token is any future, such as `cancelled()` of tokio-util's `CancellationToken`. If the
    /// wait has already taken a signal, it returns that signal instead. A token that is ready at
    /// the first poll always wins, since the wait has taken nothing yet.
    ///
    /// ```
    /// use waitany::{Event, Waitable, wait_for_handles_async};
    ///
    /// # futures_lite::future::block_on(async {
    /// let event = Event::new()?;
    /// let token = tokio_util::sync::CancellationToken::new();
    /// token.cancel();
    /// let wait = wait_for_handles_async(&[event.handle()], None);
    /// assert!(wait.cancel_on(token.cancelled()).await?.is_none());
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn cancel_on<F: Future>(self, token: F) -> CancelOn<Self, F> {
        CancelOn::new(self, token)
    }

    /// Cancels the wait. If it had already taken a signal, this returns that signal.
    ///
    /// # Errors
    ///
    /// An error that had already occurred, and that the next poll would have returned.
    ///
    /// # Examples
    ///
    /// ```
    /// use waitany::{Semaphore, Timeout, Waitable, wait_for_handles_async};
    ///
    /// # futures_lite::future::block_on(async {
    /// let jobs = Semaphore::new(0, 1)?;
    /// let mut wait = wait_for_handles_async(&[jobs.handle()], None);
    /// assert!(futures_lite::future::poll_once(&mut wait).await.is_none());
    /// jobs.release(1)?;
    /// // The count is in exactly one place.
    /// assert_ne!(wait.cancel()?.is_some(), jobs.wait(Timeout::ZERO)?);
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn cancel(mut self) -> io::Result<Option<Signaled<'a>>> {
        self.stop()
    }

    fn stop(&mut self) -> WaitResult<'a> {
        match std::mem::replace(&mut self.stage, Stage::Ended) {
            Stage::TooLong(length) => Err(too_many(length)),
            Stage::Running(mut wait) => self.outcome(wait.stop(&self.handles)),
            Stage::Ended => Ok(None),
        }
    }

    fn outcome(&self, index: io::Result<Option<usize>>) -> WaitResult<'a> {
        Ok(index?.map(|index| Signaled::new(&self.handles, Winner::at(index))))
    }

    fn poll_unless(
        &mut self,
        token: Pin<&mut impl Future>,
        cx: &mut Context<'_>,
    ) -> Poll<WaitResult<'a>> {
        // The token goes first, or an object that is always signaled would hide it from a loop.
        if matches!(self.stage, Stage::Running(_)) && token.poll(cx).is_ready() {
            return Poll::Ready(self.stop());
        }
        Pin::new(self).poll(cx)
    }
}

impl<'a> Future for WaitFuture<'a> {
    type Output = io::Result<Option<Signaled<'a>>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let handles = &this.handles;
        Poll::Ready(match &mut this.stage {
            Stage::Running(wait) if !handles.is_empty() => {
                let deadline = this.deadline;
                let poll = |cx: &mut Context<'_>| wait.poll(handles, deadline, cx.waker());
                let index = ready!(this.budget.spend(cx, || !deadline.has_passed(), poll));
                this.stage = Stage::Ended;
                this.outcome(index)
            }
            Stage::Running(_) | Stage::TooLong(_) => this.stop(),
            Stage::Ended => Err(polled_after_end()),
        })
    }
}

pub(crate) fn polled_after_end() -> io::Error {
    io::Error::other("a wait was polled again after it had ended")
}

impl fmt::Debug for WaitFuture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitFuture")
            .field("handles", &self.handles)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}

/// The future of a source's `wait_async`: it returns `true` if the source was signaled, and `false`
/// if time ran out.
///
/// # Cancel safety
///
/// The same as for [`wait_for_handles_async`].
#[derive(Debug)]
#[must_use = "a future waits only while it is polled"]
pub struct SourceFuture<'a>(WaitFuture<'a>);

impl SourceFuture<'_> {
    /// Like [`WaitFuture::cancel_on`], but a cancelled wait returns `false`.
    pub fn cancel_on<F: Future>(self, token: F) -> CancelOn<Self, F> {
        CancelOn::new(self, token)
    }

    /// Cancels the wait. Returns `true` if it had already taken a signal, which is not given back.
    ///
    /// # Errors
    ///
    /// The same as for [`WaitFuture::cancel`].
    pub fn cancel(self) -> io::Result<bool> {
        was_signaled(self.0.cancel())
    }
}

impl Future for SourceFuture<'_> {
    type Output = io::Result<bool>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx).map(was_signaled)
    }
}

fn was_signaled(result: WaitResult<'_>) -> io::Result<bool> {
    result.map(|signaled| signaled.is_some())
}

pin_project! {
    /// A wait that is cancelled when a token is ready. See [`WaitFuture::cancel_on`].
    ///
    /// # Cancel safety
    ///
    /// Dropping it is the same as dropping the wait inside.
    #[derive(Debug)]
    #[must_use = "a future waits only while it is polled"]
    pub struct CancelOn<W, F> {
        wait: W,
        #[pin]
        token: F,
    }
}

impl<W, F> CancelOn<W, F> {
    pub(crate) fn new(wait: W, token: F) -> Self {
        Self { wait, token }
    }

    pub(crate) fn parts(self: Pin<&mut Self>) -> (&mut W, Pin<&mut F>) {
        let this = self.project();
        (this.wait, this.token)
    }
}

impl<'a, F: Future> Future for CancelOn<WaitFuture<'a>, F> {
    type Output = io::Result<Option<Signaled<'a>>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (wait, token) = self.parts();
        wait.poll_unless(token, cx)
    }
}

impl<F: Future> Future for CancelOn<SourceFuture<'_>, F> {
    type Output = io::Result<bool>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (wait, token) = self.parts();
        wait.0.poll_unless(token, cx).map(was_signaled)
    }
}
