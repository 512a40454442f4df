//! `AsyncRead` for an `Input`, in the forms of futures and of tokio.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Input;
use crate::sys::contract::Object;

impl Input {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let Self { inner, reading } = self;
        if buffer.is_empty() {
            *reading = Default::default();
            return Poll::Ready(Ok(0));
        }
        reading.poll(cx, || inner.object().to_owned_object(), || inner.try_read(buffer))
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
        let count = std::task::ready!(self.get_mut().poll_bytes(cx, room))?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
