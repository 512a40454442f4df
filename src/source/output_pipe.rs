use std::io::{self, Write};

use super::retry;
use crate::engine::writer::Receipt;
use crate::engine::{Output, standard_streams};
use crate::handle::Waitable;
use crate::sys;

/// The writing end of a pipe, such as a child's standard input, or the process's own
/// [`stdout`](Self::stdout) or [`stderr`](Self::stderr). It is signaled when
/// [`try_write`](Self::try_write) has an answer: room, or an error.
///
/// **A plain async `shutdown` or `close` only flushes**, so the reader does not see the end. For
/// that, drop the pipe, or use [`close_on_shutdown`](Self::close_on_shutdown).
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
/// after a write has been accepted. As with any thread, [the loader
/// lock](crate#what-is-not-promised) keeps it from starting.
///
/// To read and write one named pipe, open it with `FILE_FLAG_OVERLAPPED`, and give a clone of the
/// handle to an [`Input`](crate::Input).
///
/// # Unix
///
/// [`new`](Self::new) makes the descriptor non-blocking. Its duplicates see that, and it stays so
/// after the `OutputPipe` has gone. So `new` is not for one that is shared, such as standard output.
/// `SIGPIPE` acts as for any write; a Rust program ignores it.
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
    pub(super) closes_on_shutdown: bool,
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
    ///   `PIPE_NOWAIT` mode. A handle that may only write, such as a `PIPE_ACCESS_OUTBOUND`
    ///   server's, does not let us check those two. It is accepted, and if the pipe is unfit the
    ///   first write fails, and so do all later ones. So let the client connect first.
    /// - [`PermissionDenied`](io::ErrorKind::PermissionDenied) for a reading end. FreeBSD's pipes
    ///   are two-way, so there both ends are accepted.
    /// - The OS error if a handle is refused.
    pub fn new(pipe: impl Into<sys::Owned>) -> io::Result<Self> {
        Output::pipe(pipe.into()).map(Self::wrap)
    }

    /// The process's standard output, whatever it is: a pipe, a socket, a terminal, a console, a
    /// file or the null device. None of its flags or modes change, and nothing closes it.
    ///
    /// On every system it works as [a pipe does on Windows](Self#windows): a write copies up to
    /// 64 KiB, and a background thread writes those. So a reader that has stalled blocks no async
    /// task, costs no CPU and holds up no exit. [`flush`](Write::flush) before you exit, or the last
    /// write may be lost.
    ///
    /// All values for one stream share one writer, as clones do. Their bytes keep their order, and
    /// any of them can flush. After a failed write, all of them give that error for good. A stream
    /// that is missing or closed accepts every write, as std's does.
    ///
    /// # Beside `println!`
    ///
    /// The thread writes through [`io::Stdout`], and holds its lock during each write.
    ///
    /// - A `println!` can overtake bytes that are accepted and not yet written. Flush first.
    /// - While the reader has stalled, `println!` blocks.
    /// - While you hold std's lock, nothing is written. A flush or a blocking write then never ends.
    /// - A Windows console takes only UTF-8. A character may be split between writes.
    ///
    /// # A reader that has gone
    ///
    /// That is [`BrokenPipe`](io::ErrorKind::BrokenPipe), for a socket or a terminal too. The thread
    /// blocks `SIGPIPE`, so on Linux and FreeBSD its write never ends the program. macOS sends that
    /// signal to the whole process, which matters only if you have stopped ignoring it.
    ///
    /// On gVisor, a write to a full terminal can use CPU, and does not end when the reader goes.
    /// Under Wine, a write to a full socket can use CPU.
    ///
    /// # A non-blocking stream
    ///
    /// If another process has made the stream non-blocking, nothing is lost. On Unix the thread
    /// sleeps until there is room. Windows cannot signal that, so there it tries again after pauses
    /// that grow to 128 ms. It does the same on gVisor and macOS, if a pipe that they call writable
    /// refuses a write.
    ///
    /// # Errors
    ///
    /// The OS error if Windows refuses a handle.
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
    ///     stdout.flush()?; // It does not block now, and tells whether the write succeeded.
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    pub fn stdout() -> io::Result<Self> {
        standard_streams::stdout().map(Output::Background).map(Self::wrap)
    }

    /// Like [`stdout`](Self::stdout), for standard error. What that says of `println!` holds for
    /// `eprintln!` and for a panic's message.
    ///
    /// # Errors
    ///
    /// The OS error if Windows refuses a handle.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// waitany::OutputPipe::stderr()?.write_all(b"starting\n")?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn stderr() -> io::Result<Self> {
        standard_streams::stderr().map(Output::Background).map(Self::wrap)
    }

    /// Makes an async `shutdown` or `close` let go of the pipe after its flush, as a drop does, and
    /// as tokio's `ChildStdin` does. The reader sees the end once no clone, set entry or pending
    /// wait is left. A standard stream stays open.
    ///
    /// It lets go even if the flush gives an error. Afterwards this value is signaled, its writes
    /// give [`BrokenPipe`](io::ErrorKind::BrokenPipe), and a flush or another shutdown succeeds. A
    /// clone has the setting of the value that it was made from.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// async fn ask(child: &mut std::process::Child, question: &[u8]) -> std::io::Result<Vec<u8>> {
    ///     use tokio::io::{AsyncReadExt, AsyncWriteExt};
    ///     use waitany::{Input, OutputPipe};
    ///
    ///     let mut stdin = OutputPipe::new(child.stdin.take().unwrap())?.close_on_shutdown();
    ///     stdin.write_all(question).await?;
    ///     stdin.shutdown().await?; // The child now sees the end of its input.
    ///     let mut answer = Vec::new();
    ///     Input::new(child.stdout.take().unwrap())?.read_to_end(&mut answer).await?;
    ///     Ok(answer)
    /// }
    /// ```
    #[must_use]
    pub fn close_on_shutdown(self) -> Self {
        Self { closes_on_shutdown: true, ..self }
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
            closes_on_shutdown: false,
            #[cfg(any(feature = "futures", feature = "tokio"))]
            writing: Default::default(),
        }
    }
}

/// The same pipe, which stays open until all clones have gone.
impl Clone for OutputPipe {
    fn clone(&self) -> Self {
        Self { closes_on_shutdown: self.closes_on_shutdown, ..Self::wrap(self.inner.clone()) }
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
