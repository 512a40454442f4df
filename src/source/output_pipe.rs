use std::io::{self, Write};

use super::retry;
use crate::engine::Output;
use crate::engine::writer::Receipt;
use crate::handle::Waitable;
use crate::sys;

/// The writing end of a pipe, such as a child's standard input. It is signaled when
/// [`try_write`](Self::try_write) has an answer: room, or an error.
///
/// A pipe has room nearly all the time, so **list it only while you have bytes to send**. A wait
/// takes nothing. Once the reader has gone, every write gives
/// [`BrokenPipe`](io::ErrorKind::BrokenPipe) and the pipe stays signaled.
///
/// Bytes that a write accepts reach the reader once each, in order. The pipe closes when the last
/// clone, set entry and pending wait have gone and those bytes are written. A drop never blocks, and
/// nothing holds up the program's exit. So **[`flush`](Write::flush) before you exit**, if you have
/// used `try_write` or an async write.
///
/// It implements [`Write`], which blocks, and with the features `futures` and `tokio` their
/// `AsyncWrite`.
///
/// # Windows
///
/// Windows cannot tell whether a pipe has room. So a write copies up to 64 KiB, and a background
/// thread writes those. The pipe is signaled while no write is under way, and an error shows only
/// after a write has been accepted. As with any thread, [the loader lock](crate#what-is-not-promised)
/// holds that one up.
///
/// To read and write one named pipe, open it with `FILE_FLAG_OVERLAPPED`, and give a clone of the
/// handle to an [`Input`](crate::Input).
///
/// # Unix
///
/// The descriptor is made non-blocking. Its duplicates see that, and it stays so after the
/// `OutputPipe` has gone. So this is not for one that is shared, such as standard output. `SIGPIPE`
/// acts as for any write; a Rust program ignores it.
///
/// A write of up to `PIPE_BUF` bytes is never split, except on gVisor. That kernel calls a pipe with
/// one free byte writable, so there a write takes a part that fits.
///
/// # Examples
///
/// ```no_run
/// use std::io::{ErrorKind, Write};
/// use std::process::{Command, Stdio};
/// use std::time::Duration;
/// use waitany::OutputPipe;
///
/// let mut child = Command::new("sort").stdin(Stdio::piped()).spawn()?;
/// let mut stdin = OutputPipe::new(child.stdin.take().unwrap())?;
/// let mut unsent = &b"pear\napple\n"[..];
/// while !unsent.is_empty() {
///     if !stdin.wait(Duration::from_secs(5))? {
///         return Err(ErrorKind::TimedOut.into());
///     }
///     match stdin.try_write(unsent) {
///         Err(error) if error.kind() == ErrorKind::WouldBlock => {}
///         count => unsent = &unsent[count?..],
///     }
/// }
/// stdin.flush()?;
/// drop(stdin); // The child now sees the end of its input.
/// child.wait()?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "ChildStdin", alias = "WriteFile")]
pub struct OutputPipe {
    pub(super) inner: Output,
    #[cfg(any(feature = "futures", feature = "tokio"))]
    pub(super) writing: super::output_async::Writing,
}

source!(OutputPipe, "a write would not block");

impl OutputPipe {
    /// Takes over the writing end of a pipe or a FIFO: anything that converts into an `OwnedHandle`
    /// on Windows, or an `OwnedFd` on Unix.
    ///
    /// # Errors
    ///
    /// - [`Unsupported`](io::ErrorKind::Unsupported) for anything but a pipe, such as a file, a
    ///   terminal or a socket. On Windows also for a pipe that is not connected, or is in
    ///   `PIPE_NOWAIT` mode. A handle that may only write, such as a `PIPE_ACCESS_OUTBOUND` server's,
    ///   cannot be asked for either. It is accepted, and the error shows after a write and then
    ///   stays. So let the client connect first.
    /// - [`PermissionDenied`](io::ErrorKind::PermissionDenied) for a reading end. FreeBSD's pipes
    ///   are two-way, and have none.
    /// - The OS error if a handle is refused.
    pub fn new(pipe: impl Into<sys::Owned>) -> io::Result<Self> {
        Output::pipe(pipe.into()).map(Self::wrap)
    }

    /// Accepts as many of the bytes as it can without waiting, and tells how many. An empty write
    /// gives 0, and sends nothing.
    ///
    /// # Errors
    ///
    /// - [`WouldBlock`](io::ErrorKind::WouldBlock) if there is no room. While the pipe is signaled,
    ///   that happens only if another writer comes first, or on macOS when the system's pipes are
    ///   short of memory. There a loop that waits and writes spins until the reader makes room.
    /// - [`BrokenPipe`](io::ErrorKind::BrokenPipe) once the reader has gone.
    /// - The OS error if a write fails or a thread is refused.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        self.accept(bytes).map(|(count, _)| count)
    }

    fn accept(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        #[cfg(any(feature = "futures", feature = "tokio"))]
        self.writing.note_write();
        self.inner.try_write(bytes)
    }

    fn wrap(inner: Output) -> Self {
        Self {
            inner,
            #[cfg(any(feature = "futures", feature = "tokio"))]
            writing: Default::default(),
        }
    }
}

/// The same pipe, which stays open until all clones have gone.
impl Clone for OutputPipe {
    fn clone(&self) -> Self {
        Self::wrap(self.inner.clone())
    }
}

/// `write` blocks until the bytes that it reports are in the pipe. `flush` blocks for the bytes that
/// any clone accepted before the call, and for no later ones. With one writer, it does not block once
/// the pipe is signaled.
impl Write for &OutputPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let (count, receipt) = retry::blocking(self.handle(), || self.accept(bytes))?;
        receipt.wait().map(|()| count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.last_receipt()?.wait()
    }
}

/// The same as for `&OutputPipe`.
impl Write for OutputPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}
