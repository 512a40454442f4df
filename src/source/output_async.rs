//! `AsyncWrite` for an `OutputPipe`, in the forms of futures and of tokio.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::{io, mem};

use super::OutputPipe;
use super::retry::Retry;
use crate::engine::Output;
use crate::engine::writer::Receipt;
use crate::sys::contract::Object;

/// The state that a pending write or flush keeps between polls.
#[derive(Default)]
pub(super) struct Writing {
    write: Retry,
    /// The flush that is pending, with the receipt of the last write that it waits for.
    flush: Option<(Receipt, Retry)>,
    has_written: AtomicBool,
}

impl Writing {
    /// Makes the next poll of a flush start afresh, so that it waits for this write too.
    pub(super) fn note_write(&self) {
        self.has_written.store(true, Ordering::Relaxed);
    }
}

impl OutputPipe {
    fn poll_bytes(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if bytes.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let Self { inner, writing, .. } = self;
        writing.note_write();
        let attempt = || inner.try_write(bytes).map(|(count, _)| count);
        writing.write.poll(cx, || inner.object().to_owned_object(), attempt)
    }

    fn poll_written(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Writing { flush, has_written, .. } = &mut self.writing;
        let has_written = mem::take(has_written.get_mut());
        let (receipt, retry) = match flush {
            Some(begun) if !has_written => begun,
            _ => flush.insert((self.inner.last_receipt()?, Retry::default())),
        };
        let on_end = || receipt.event()?.object().to_owned_object();
        let written = ready!(retry.poll(cx, on_end, || receipt.check()));
        *flush = None;
        Poll::Ready(written)
    }

    fn poll_shut_down(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let written = ready!(self.poll_written(cx));
        if self.closes_on_shutdown {
            // A cancelled write has left a wait behind, which would keep the pipe open.
            (self.inner, self.writing) = (Output::closed()?, Writing::default());
        }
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
        /// since. Closing only flushes, unless you have called
        /// [`close_on_shutdown`](OutputPipe::close_on_shutdown).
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
