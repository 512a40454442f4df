use std::io::{self, Read};

use super::retry;
use crate::engine::{Line, Reader, decode_lossily, decode_strictly};
use crate::sys::{self, InputKind};
use crate::timeout::Timeout;

/// A console, terminal, pipe or file to wait for and read. It is signaled when there is new data,
/// end of file, or an error to read.
///
/// [`Read`] blocks, and [`try_read`](Self::try_read) does not. The features `futures` and `tokio`
/// add their `AsyncRead`. A wait consumes nothing, so std or a child can still read the data. A
/// pending wait does not delay the program's exit. At the end of a pipe or a file, the input stays
/// signaled.
///
/// `try_read` and a zero timeout never block, provided that nothing else reads the object. An
/// `Input` and its clones count as one reader, and so do all that come from [`stdin`](Self::stdin).
///
/// A terminal or a console follows its own mode. By default that means echo, a line at a time, and
/// Ctrl-D for end of file. That makes one read return 0, and later reads work again. In raw mode a
/// read returns each key as it is typed.
///
/// On Windows, while a wait for a pipe is pending, any other use of that end can block. So start
/// children with `.stdin(Stdio::null())` if you wait for your own piped input. [The platforms
/// page](crate::guide::platforms#input) has more on each system.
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

source!(Input, "there is new data, end of file or an error to read");

impl Input {
    /// Returns the process's standard input. If there is none, its kind is [`InputKind::Null`].
    ///
    /// It does not see data that [`std::io::Stdin`] has already buffered.
    ///
    /// # Errors
    ///
    /// The same as for [`new`](Self::new).
    pub fn stdin() -> io::Result<Self> {
        Reader::stdin().map(Self::wrap)
    }

    /// Takes ownership of a child's output, a pipe, a file or a terminal: anything that converts
    /// into an `OwnedHandle` on Windows, or an `OwnedFd` on Unix. It changes no mode that other
    /// users of the object could see.
    ///
    /// # Errors
    ///
    /// - [`Unsupported`](io::ErrorKind::Unsupported) if its readiness cannot be known, as for a
    ///   socket or a serial port on Windows, or a directory on Unix.
    /// - [`PermissionDenied`](io::ErrorKind::PermissionDenied) for the writing end of a pipe.
    /// - The OS error if a handle or a descriptor cannot be created.
    pub fn new(source: impl Into<sys::Owned>) -> io::Result<Self> {
        Reader::new(source.into()).map(Self::wrap)
    }

    /// Returns what this reads from.
    #[must_use]
    pub fn kind(&self) -> InputKind {
        self.inner.kind()
    }

    /// Reads without blocking. Returns 0 at end of file, or if `buffer` is empty.
    ///
    /// # Errors
    ///
    /// - [`WouldBlock`](io::ErrorKind::WouldBlock) if there is nothing to read yet.
    /// - The OS error if the read fails.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.inner.try_read(buffer)
    }

    /// Blocks until there is a whole line, and returns it without its line ending, as
    /// [`BufRead::lines`](io::BufRead::lines) does.
    ///
    /// With [`Timeout::ZERO`] it never blocks. Call it that way after a wait that also lists other
    /// sources, such as [`Signals`](crate::Signals): a caught Ctrl-C does not interrupt this
    /// call.
    ///
    /// After a timeout an unfinished line stays buffered, and wakes no wait until more arrives.
    /// Whole lines that are buffered keep the input signaled. The other reads return buffered bytes
    /// first.
    ///
    /// In the first 4 KiB of standard input it never reads past the line, so std or a child gets
    /// the piped answers that follow. A byte-order mark at the very start of the input is skipped.
    /// In raw mode Enter is `\r`, which does not end a line.
    ///
    /// # Errors
    ///
    /// - [`InvalidData`](io::ErrorKind::InvalidData) for a line that is not UTF-8, with the
    ///   [`FromUtf8Error`](std::string::FromUtf8Error) inside. Also for a line of more than 64 MiB,
    ///   whose bytes `try_read` can still return. The next call continues after that line.
    /// - [`OutOfMemory`](io::ErrorKind::OutOfMemory) for a line that does not fit in memory. The
    ///   next call continues after that line too.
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
    /// the unfinished line, queued keys, and buffered lines.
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

/// Clones refer to the same input. Each byte goes to the clone that reads it first.
impl Clone for Input {
    fn clone(&self) -> Self {
        Self::wrap(self.inner.clone())
    }
}

/// Blocks until there is data, end of file or an error.
impl Read for &Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wait = || {
            let half_line: sys::Latch = self.inner.half_line()?;
            sys::wait(&[self.inner.object(), half_line.object()], sys::Deadline::Never).map(drop)
        };
        retry::blocking(wait, || self.try_read(buffer))
    }
}

/// Blocks until there is data, end of file or an error.
impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}
