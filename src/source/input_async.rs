//! `AsyncRead` for an `Input`, in the forms of futures and of tokio.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Input;
use crate::budget::Budget;
use crate::engine::AsyncWait;
use crate::sys::{self, Deadline};

/// The wait that a pending `poll_read` leaves behind.
#[derive(Default)]
pub(super) struct Reading {
    wait: AsyncWait,
    budget: Budget,
}

impl Input {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let Reading { wait, budget } = &mut self.reading;
        let read = |cx: &mut Context<'_>| read_or_wait(&self.inner, wait, cx, buffer);
        let count = ready!(budget.spend(cx, || true, read));
        *wait = AsyncWait::default();
        Poll::Ready(count)
    }
}

fn read_or_wait(
    input: &sys::Input,
    wait: &mut AsyncWait,
    cx: &Context<'_>,
    buffer: &mut [u8],
) -> Poll<io::Result<usize>> {
    if buffer.is_empty() {
        return Poll::Ready(Ok(0));
    }
    loop {
        // The read is itself the look, so the wait needs none of its own.
        ready!(wait.poll_hint(cx.waker()))?;
        match input.try_read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return Poll::Ready(result),
        }
        ready!(wait.start(&[input.object()], Deadline::Never, cx.waker()))?;
    }
}

/// A read takes bytes only in the poll that returns them, so cancelling one loses none. After
/// `Pending` this value goes on watching until a later `Ready`, or until it is dropped; each clone
/// has a waker of its own. A file is read on the calling thread.
#[cfg(feature = "futures")]
impl futures_io::AsyncRead for Input {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_bytes(cx, buffer)
    }
}

/// Unlike `tokio::io::stdin`, this can be cancelled, and never holds up the runtime's shutdown.
///
/// A read takes bytes only in the poll that returns them, so cancelling one loses none. After
/// `Pending` this value goes on watching until a later `Ready`, or until it is dropped; each clone
/// has a waker of its own. A file is read on the calling thread.
///
/// ```no_run
/// use tokio::io::{AsyncBufReadExt, BufReader};
/// use waitany::Input;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let mut lines = BufReader::new(Input::stdin()?).lines();
/// while let Some(line) = lines.next_line().await? {
///     println!("got {line}");
/// }
/// # Ok(())
/// # }
/// ```
#[cfg(feature = "tokio")]
impl tokio::io::AsyncRead for Input {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut tokio::io::ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Spare capacity has to be zeroed at each poll, so use no more of it than a pipe holds.
        const MOST_TO_ZERO: usize = 64 * 1024;
        let zeroed = buffer.initialized().len() - buffer.filled().len();
        let room = buffer.initialize_unfilled_to(buffer.remaining().min(zeroed.max(MOST_TO_ZERO)));
        let count = ready!(self.get_mut().poll_bytes(cx, room))?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
