//! `AsyncRead` for an `Input` and `AsyncWrite` for an `OutputPipe`, as futures and tokio have them.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Input, OutputPipe};
use crate::engine::Output;
use crate::sys::contract::Object;

impl Input {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let Self { inner, reading } = self;
        if buffer.is_empty() {
            *reading = Default::default();
            return Poll::Ready(Ok(0));
        }
        let sources = || {
            Ok([inner.object().to_owned_object()?, inner.half_line()?.object().to_owned_object()?])
        };
        reading.poll(cx, sources, || inner.try_read(buffer))
    }
}

/// A read is cancel safe: it consumes bytes only in the poll that returns them. After `Pending`,
/// the `Input` keeps waiting in the background until a later poll is `Ready`, or until it is
/// dropped. Each clone has a waker of its own. A file is read on the calling thread.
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

/// Unlike `tokio::io::stdin`, this can be cancelled, and never delays the runtime's shutdown.
///
/// A read is cancel safe: it consumes bytes only in the poll that returns them. After `Pending`,
/// the `Input` keeps waiting in the background until a later poll is `Ready`, or until it is
/// dropped. Each clone has a waker of its own. A file is read on the calling thread.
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

impl OutputPipe {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { inner, writing } = self;
        match inner.writer() {
            _ if bytes.is_empty() => Poll::Ready(Ok(0)),
            Some(writer) => {
                ready!(writing.poll_yield(cx, || writer.take_turn_to_yield()));
                writing.spend(cx, |cx| writer.accept(bytes, Some(cx.waker())))
            }
            None => writing.poll(
                cx,
                || Ok([inner.object().to_owned_object()?]),
                || inner.try_write(bytes),
            ),
        }
    }

    fn poll_written(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let writer = self.inner.writer();
        self.writing
            .spend(cx, |cx| writer.map_or(Poll::Ready(Ok(())), |it| it.poll_flush(cx.waker())))
    }

    fn poll_shut_down(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let written = ready!(self.poll_written(cx));
        // A cancelled write has left a wait behind, which would keep the pipe open.
        self.writing = Default::default();
        self.inner = Output::closed()?;
        Poll::Ready(written)
    }
}

macro_rules! async_write {
    ($feature:literal, $trait:path, $close:ident) => {
        /// A write is cancel safe: it accepts bytes only in the poll that reports them. Each clone
        /// has a waker of its own.
        ///
        /// A flush waits for the bytes that any clone had accepted at its first poll. If you cancel
        /// it, the next flush waits for those same bytes, unless you have written to this clone
        /// since.
        ///
        /// Closing flushes, and then releases the pipe as a drop does, even if the flush fails.
        /// From then on this clone is signaled, and its writes fail with
        /// [`BrokenPipe`](io::ErrorKind::BrokenPipe). Other clones still work, and a standard
        /// stream stays open.
        #[cfg(feature = $feature)]
        impl $trait for OutputPipe {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().poll_bytes(cx, bytes)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().poll_written(cx)
            }

            fn $close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().poll_shut_down(cx)
            }
        }
    };
}

async_write!("futures", futures_io::AsyncWrite, poll_close);
async_write!("tokio", tokio::io::AsyncWrite, poll_shutdown);
