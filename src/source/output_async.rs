//! `AsyncWrite` for an `OutputPipe`, in the forms of futures and of tokio.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::OutputPipe;
use crate::engine::Output;
use crate::sys::contract::Object;

impl OutputPipe {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { inner, writing } = self;
        match inner.writer() {
            _ if bytes.is_empty() => Poll::Ready(Ok(0)),
            Some(writer) => writing.spend(cx, |cx| writer.accept(bytes, Some(cx.waker()))),
            None => {
                writing.poll(cx, || inner.object().to_owned_object(), || inner.try_write(bytes))
            }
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
        (self.writing, self.inner) = (Default::default(), Output::closed()?);
        Poll::Ready(written)
    }
}

macro_rules! async_write {
    ($feature:literal, $trait:path, $close:ident) => {
        /// A write takes bytes only in the poll that reports them, so cancelling one sends none.
        /// Each clone has a waker of its own.
        ///
        /// A flush waits for the bytes that any clone had accepted at its first poll. If you cancel
        /// it, the next flush waits for those same bytes, unless you have written to this value
        /// since.
        ///
        /// Closing flushes, and then lets go of the pipe as a drop does, even after an error. From
        /// then on this value is signaled, and its writes give
        /// [`BrokenPipe`](io::ErrorKind::BrokenPipe). A standard stream stays open for the others.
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
