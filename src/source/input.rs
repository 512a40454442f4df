use std::io::{self, Read};

use super::retry;
use crate::engine::{Line, Reader, decode_lossily, decode_strictly};
use crate::sys::{self, InputKind};
use crate::timeout::Timeout;

/// A console, terminal, pipe or file, signaled when [`try_read`](Self::try_read) has an answer:
/// data, the end, or an error. It implements [`Read`], which blocks, and with the features `futures`
/// and `tokio` their `AsyncRead`.
///
/// Data comes before the end, and the end stays signaled. Waiting takes no bytes, so std or a child
/// can read them instead, and holds up no exit. `try_read` and a zero timeout never block, provided
/// nothing else reads the object. An `Input` and its clones count as one reader, and so do all that
/// come from [`stdin`](Self::stdin).
///
/// A terminal or a console follows its own mode. By default that means echo, a line at a time, and
/// Ctrl-D as one read of 0, after which it can be read again. In raw mode it gives each key.
///
/// On Windows, while a wait for a pipe is pending, any other use of that end can block. So start
/// children with `.stdin(Stdio::null())` if you wait for your own piped input. "Input", in the
/// package's `docs/platforms.md`, has more on each system.
///
/// # Examples
///
/// ```no_run
/// use std::time::Duration;
/// use waitany::{Input, Line};
///
/// let stdin = Input::stdin()?;
/// while let Line::Text(line) = stdin.read_line(Duration::from_secs(10))? {
///     println!("got {line}");
/// }
/// # std::io::Result::Ok(())
/// ```
pub struct Input {
    pub(super) inner: Reader,
    pub(super) reading: retry::Retry,
}

source!(Input, "there is data, the end or an error to read");

impl Input {
    /// The process's standard input. A missing one is [`InputKind::Null`].
    ///
    /// What [`std::io::Stdin`] has already read ahead is not seen, since its buffer cannot be asked.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new).
    pub fn stdin() -> io::Result<Self> {
        Reader::stdin().map(Self::wrap)
    }

    /// Takes over a child's output, a pipe, a file or a terminal: anything that converts into an
    /// `OwnedHandle` on Windows, or an `OwnedFd` on Unix. Other users of it see no change of mode.
    ///
    /// # Errors
    ///
    /// - [`Unsupported`](io::ErrorKind::Unsupported) if its readiness cannot be known, as for a
    ///   socket or a serial port on Windows, or a directory on Unix.
    /// - [`PermissionDenied`](io::ErrorKind::PermissionDenied) for the writing end of a pipe.
    /// - The OS error if a handle or a descriptor is refused.
    pub fn new(source: impl Into<sys::Owned>) -> io::Result<Self> {
        Reader::new(source.into()).map(Self::wrap)
    }

    /// What this reads from.
    #[must_use]
    pub fn kind(&self) -> InputKind {
        self.inner.kind()
    }

    /// Reads what is there, without waiting. 0 means the end, or that `buffer` is empty.
    ///
    /// # Errors
    ///
    /// - [`WouldBlock`](io::ErrorKind::WouldBlock) if there is nothing yet.
    /// - The OS error if the read fails.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.inner.try_read(buffer)
    }

    /// Blocks until there is a whole line, and gives it as [`BufRead::lines`](io::BufRead::lines)
    /// would. With [`Timeout::ZERO`] it never blocks, which is how a loop calls it after a wait. In
    /// raw mode Enter is `\r`, and ends no line. A byte-order mark at the very start of the input is no
    /// part of the first line.
    ///
    /// What it reads ahead signals the input, and the other reads give that first. Half a line
    /// outlives a timeout, and then no longer signals. It does not read ahead in the first 4 KiB of
    /// standard input, so std or a child gets the piped answers that follow a prompt.
    ///
    /// # Errors
    ///
    /// - [`InvalidData`](io::ErrorKind::InvalidData) for a line that is not UTF-8, with the
    ///   [`FromUtf8Error`](std::string::FromUtf8Error) inside. The same for one that is longer than
    ///   64 MiB, whose bytes `try_read` can still get. The next call goes on after that line.
    /// - [`OutOfMemory`](io::ErrorKind::OutOfMemory) for a line that memory cannot hold. The next call
    ///   goes on after that line too.
    /// - The OS error if a read or a wait fails.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use waitany::{Input, Line};
    ///
    /// let stdin = Input::stdin()?;
    /// stdin.discard_typed()?; // An earlier prompt may have timed out on half an answer.
    /// println!("Your name?");
    /// match stdin.read_line(std::time::Duration::from_secs(10))? {
    ///     Line::Text(name) => println!("hello, {name}"),
    ///     Line::TimedOut | Line::End => println!("hello, stranger"),
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    pub fn read_line(&self, timeout: impl Into<Timeout>) -> io::Result<Line> {
        self.inner.read_line(timeout.into().deadline(), decode_strictly)
    }

    /// Like [`read_line`](Self::read_line), but bytes that are not UTF-8 become U+FFFD. Use it for
    /// the output of other programs.
    ///
    /// # Errors
    ///
    /// The same as for `read_line`, except that any bytes are accepted.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use std::process::{Command, Stdio};
    /// use waitany::{Input, Line};
    ///
    /// let mut child = Command::new("make").stdout(Stdio::piped()).spawn()?;
    /// let output = Input::new(child.stdout.take().unwrap())?;
    /// while let Line::Text(line) = output.read_line_lossy(None)? {
    ///     println!("make: {line}");
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    pub fn read_line_lossy(&self, timeout: impl Into<Timeout>) -> io::Result<Line> {
        self.inner.read_line(timeout.into().deadline(), decode_lossily)
    }

    /// Discards everything that was typed on a terminal or a console and has not been returned yet:
    /// the unfinished line, queued keys, and what was read ahead.
    ///
    /// Call it before a question, so that half an answer to an earlier one cannot count. On any
    /// other input it does nothing, so piped answers are kept. On Windows it also erases the
    /// unfinished line's echo. On Unix it is `tcflush`.
    ///
    /// # Errors
    ///
    /// The OS error if the terminal or the console fails.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use waitany::{Input, Line};
    ///
    /// let stdin = Input::stdin()?;
    /// stdin.discard_typed()?;
    /// println!("Delete all? [y/N]");
    /// let is_sure = stdin.read_line(std::time::Duration::from_secs(10))? == Line::Text("y".into());
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "tcflush", alias = "FlushConsoleInputBuffer")]
    pub fn discard_typed(&self) -> io::Result<()> {
        self.inner.discard_typed()
    }

    fn wrap(inner: Reader) -> Self {
        Self { inner, reading: retry::Retry::default() }
    }
}

/// The same input: each byte goes to the clone that reads it first.
impl Clone for Input {
    fn clone(&self) -> Self {
        Self::wrap(self.inner.clone())
    }
}

/// Blocks until there is data, the end or an error.
impl Read for &Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wait = || {
            let half_line: sys::Latch = self.inner.half_line()?;
            sys::wait(&[self.inner.object(), half_line.object()], sys::Deadline::Never).map(drop)
        };
        retry::blocking(wait, || self.try_read(buffer))
    }
}

/// Blocks until there is data, the end or an error.
impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}
