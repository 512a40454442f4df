use std::fmt;
use std::io::{self, Write};

use super::retry;
use crate::engine::writer::Writer;
use crate::engine::{Output, standard_streams};
use crate::sys;
use crate::timeout::Timeout;

/// The writing end of a pipe, such as a child's standard input, or the process's own
/// [`stdout`](Self::stdout) or [`stderr`](Self::stderr).
///
/// [`try_write`](Self::try_write) never blocks, and [`Write`] does. The features `futures` and
/// `tokio` add their `AsyncWrite`.
///
/// While it is signaled, `try_write` accepts bytes or reports an error. A standard stream, or a pipe
/// on Windows, is signaled when its queue is empty. A Unix pipe is signaled when it has room. That is
/// nearly all the time, so list it only while you have bytes to send.
///
/// Accepted bytes reach the reader once each, in order. [The program's
/// exit](crate::guide::promises#the-programs-exit) waits for them, unless you [limit
/// that](Self::set_exit_timeout). They are lost only at an abort, a fatal signal, or
/// `process::exit` on Windows. The pipe closes once they are written, and its last clone and set
/// entry are dropped.
///
/// Once the reader has closed its end, every write fails with
/// [`BrokenPipe`](io::ErrorKind::BrokenPipe). Each clone reports any other error once, and later
/// writes are tried as usual.
///
/// # Examples
///
/// ```no_run
/// use std::io::ErrorKind;
/// use std::process::{Command, Stdio};
/// use std::time::Duration;
///
/// let mut child = Command::new("sort").stdin(Stdio::piped()).spawn()?;
/// let stdin = waitany::OutputPipe::new(child.stdin.take().unwrap())?;
/// let mut unsent = &b"pear\napple\n"[..];
/// while !unsent.is_empty() {
///     if !stdin.wait(Duration::from_secs(5))? {
///         child.kill()?; // On Windows, our exit would wait for it to read the queued bytes.
///         return Err(ErrorKind::TimedOut.into());
///     }
///     unsent = &unsent[stdin.try_write(unsent)?..];
/// }
/// drop(stdin); // The child now sees the end of its input.
/// child.wait()?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "ChildStdin", alias = "WriteFile")]
pub struct OutputPipe {
    pub(super) inner: Output,
    pub(super) writing: retry::Retry,
}

source!(OutputPipe, "the queue is empty, or a Unix pipe has room");

impl OutputPipe {
    /// Takes ownership of the writing end of a pipe or a FIFO: anything that converts into an
    /// `OwnedHandle` on Windows, or an `OwnedFd` on Unix.
    ///
    /// Windows cannot tell whether a pipe has room. So there a write queues a copy of up to 64 KiB
    /// for a background thread, and a later call reports any error. On macOS and FreeBSD the
    /// descriptor is made non-blocking, and its duplicates see that.
    ///
    /// # Errors
    ///
    /// - [`Unsupported`](io::ErrorKind::Unsupported) for anything but a pipe, such as a file, a
    ///   terminal or a socket. On Windows also for a pipe that is not connected, or is in
    ///   `PIPE_NOWAIT` mode.
    /// - [`PermissionDenied`](io::ErrorKind::PermissionDenied) for a reading end. FreeBSD's pipes
    ///   are two-way, so there both ends are accepted.
    /// - The OS error if a handle or a descriptor cannot be created.
    pub fn new(pipe: impl Into<sys::Owned>) -> io::Result<Self> {
        Output::pipe(pipe.into()).map(Self::wrap)
    }

    /// Returns the process's standard output, whatever it is: a pipe, a socket, a terminal, a
    /// console, a file or the null device. None of its flags or modes change, and nothing closes
    /// it. A stream that is missing accepts every write, as std's does.
    ///
    /// `try_write` and an async write queue a copy for a background thread, so a reader that has
    /// stalled blocks no task. Each write is accepted whole, so no other write can land inside it.
    /// Every `OutputPipe` of this stream shares one queue, and any of them can flush it. A
    /// `println!` can overtake what is still queued.
    ///
    /// # Errors
    ///
    /// The OS error if Windows cannot create a handle.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Write;
    /// use std::time::Duration;
    ///
    /// let mut stdout = waitany::OutputPipe::stdout()?;
    /// stdout.try_write(b"hello\n")?;
    /// if stdout.wait(Duration::from_secs(5))? {
    ///     stdout.flush()?; // It does not block now, and reports whether the write succeeded.
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    pub fn stdout() -> io::Result<Self> {
        standard_streams::stdout().map(Output::background).map(Self::wrap)
    }

    /// Like [`stdout`](Self::stdout), for standard error. If the two are one object, as on a terminal
    /// or under `2>&1`, they share one queue and one handle, and so keep the order of the calls.
    ///
    /// # Errors
    ///
    /// The OS error if Windows cannot create a handle.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// writeln!(waitany::OutputPipe::stderr()?, "starting")?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn stderr() -> io::Result<Self> {
        standard_streams::stderr().map(Output::background).map(Self::wrap)
    }

    /// Accepts as many of the bytes as it can without waiting, and returns how many. An empty write
    /// returns 0, and sends nothing.
    ///
    /// # Errors
    ///
    /// - [`WouldBlock`](io::ErrorKind::WouldBlock) if there is no room. After a wait, that means
    ///   that another writer came first.
    /// - [`BrokenPipe`](io::ErrorKind::BrokenPipe) once the reader has closed its end.
    /// - [`OutOfMemory`](io::ErrorKind::OutOfMemory) if the bytes cannot be copied.
    /// - The OS error if this write or an earlier one has failed, or a thread cannot be created.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() { Ok(0) } else { self.inner.try_write(bytes) }
    }

    /// Limits how long the program's exit waits for this pipe's queued bytes. The default is
    /// forever. Bytes that are still queued when the time is up are lost.
    ///
    /// A duration counts from the start of the exit. The limit holds for all clones, even after
    /// they are dropped, and on a standard stream for every `OutputPipe` of that stream. Standard
    /// output and standard error each have their own. Another thread can still change the limit
    /// once the exit has begun.
    ///
    /// It does nothing on a Unix pipe, which has no queue, or after this `OutputPipe` was shut down.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let log = waitany::OutputPipe::stderr()?;
    /// log.set_exit_timeout(Duration::from_secs(1)); // A stalled log reader cannot keep us alive.
    /// log.try_write(b"shutting down\n")?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn set_exit_timeout(&self, timeout: impl Into<Timeout>) {
        if let Some(writer) = self.inner.writer() {
            writer.set_exit_timeout(timeout.into().0);
        }
    }

    fn wrap(inner: Output) -> Self {
        Self { inner, writing: retry::Retry::default() }
    }
}

/// Clones refer to the same pipe, which stays open until all of them are dropped.
impl Clone for OutputPipe {
    fn clone(&self) -> Self {
        Self::wrap(self.inner.clone())
    }
}

/// These write on the calling thread, so they work under std's lock, and can raise `SIGPIPE` as
/// std's writes do. `write` blocks until the bytes that it reports are in the pipe. `flush` blocks
/// for the bytes that any clone accepted before the call.
///
/// They are not buffered: each `write` is a system call. `write!` formats first, and makes one call.
/// Wrap the pipe in a [`BufWriter`](io::BufWriter) for code that makes many small writes, such as
/// `serde_json::to_writer`.
impl Write for &OutputPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.inner.writer() {
            Some(writer) if !bytes.is_empty() => writer.write(bytes),
            _ => retry::blocking(|| self.wait(None).map(drop), || self.try_write(bytes)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.writer().map_or(Ok(()), Writer::flush)
    }

    fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) -> io::Result<()> {
        /// Room for most lines, so that formatting one allocates once.
        const USUAL_LINE: usize = 256;
        let mut text: Vec<u8> = Vec::with_capacity(USUAL_LINE);
        text.write_fmt(arguments)?;
        self.write_all(&text)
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

    fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) -> io::Result<()> {
        (&*self).write_fmt(arguments)
    }
}
