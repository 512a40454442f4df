use std::io::{self, Read};

use super::retry;
use crate::handle::Waitable;
use crate::sys::{self, InputKind};

/// A console, terminal, pipe or file, signaled when [`try_read`](Self::try_read) has an answer:
/// data, the end, or an error.
///
/// Data comes before the end, and the end stays signaled. Waiting takes no bytes: once a wait or a
/// set is gone, another reader gets every one, and nothing holds up the program's exit. `try_read`
/// and waits with a zero timeout never block, provided nothing else reads the object. An `Input`
/// and its clones count as one reader, and so do all that come from [`stdin`](Self::stdin). Any
/// other second `Input` for the same pipe counts as another reader.
///
/// If a pipe has several readers, as a jobserver's has, the one that loses a race for the data can
/// block in `try_read`. On Unix, make the descriptor non-blocking first, and the loser gets
/// [`WouldBlock`](io::ErrorKind::WouldBlock) instead.
///
/// A pipe or a socket that carries messages reads as a stream of their bytes. An empty message is
/// neither data nor the end, and nor is a socket's urgent byte. A named FIFO is not at its end before
/// its first writer has come.
///
/// It implements [`Read`], which blocks, and with the features `futures` and `tokio` their
/// `AsyncRead`.
///
/// # Windows pipes
///
/// Most pipes, standard input among them, are *synchronous*: Windows runs only one call at a time
/// on each end, even across processes. A wait keeps a read of no bytes pending, so **while a wait
/// for a pipe is pending, any other use of that end blocks**. Between waits it is free. If another
/// thread or process needs it during a wait:
///
/// - Start children with `.stdin(Stdio::null())`. Many programs, Python and Node among them,
///   query their standard input as they start, and would hang. So would `stdin().is_terminal()`.
/// - Open a pipe that you both read and write with `FILE_FLAG_OVERLAPPED`, and write to it through
///   an [`OutputPipe`](crate::OutputPipe). std's `File::write` can abort the process on such a handle.
///
/// # Windows console
///
/// It is ready when a key that yields text is queued. The text comes as UTF-8, without echo or
/// line editing, whatever the console's mode: Enter is `\r`, Ctrl-Z is byte 26, and Ctrl-@ is a
/// NUL. Key releases, keys without text such as the arrows, and focus, mouse and resize records do
/// not end a wait, and **are discarded, even by a wait that is followed by no read**. So no other
/// reader of the console gets them. There are four ways to get more:
///
/// - [`stdin_cooked`](Self::stdin_cooked) gives lines, with echo and backspace.
/// - With `ENABLE_VIRTUAL_TERMINAL_INPUT` on, arrows and function keys come as escape sequences,
///   as on Unix.
/// - [`Signal::Resize`](crate::Signal::Resize) reports a resize.
/// - A program that wants every record can wait for the console's plain handle instead.
///
/// # Unix terminal
///
/// Its own mode applies. By default that means echo, a line at a time, and Ctrl-D as a single
/// read of 0, after which the terminal can be read again. So does job control: a background job
/// that reads its terminal is stopped by `SIGTTIN`, in `try_read` as in any read.
///
/// On macOS, a read of a raw terminal waits for `VMIN` bytes however few it asks for. So keep `VMIN`
/// at 1 or `VTIME` at 0 there, or `try_read` can block for that time.
///
/// # Examples
///
/// ```no_run
/// use std::time::Duration;
/// use waitany::Input;
///
/// let stdin = Input::stdin()?;
/// let mut bytes = [0; 1024];
/// while stdin.wait(Duration::from_secs(10))? {
///     match stdin.try_read(&mut bytes)? {
///         0 => break,
///         count => println!("got {:?}", &bytes[..count]),
///     }
/// }
/// # std::io::Result::Ok(())
/// ```
pub struct Input {
    pub(super) inner: sys::Input,
    #[cfg(any(feature = "futures", feature = "tokio"))]
    pub(super) reading: retry::Retry,
}

source!(Input, "there is data, the end or an error to read");

impl Input {
    /// The process's standard input. A missing one is [`InputKind::Null`].
    ///
    /// Bytes that are already in the buffer of [`std::io::Stdin`] are not seen, so read through
    /// one or the other.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new).
    pub fn stdin() -> io::Result<Self> {
        sys::Input::stdin().map(Self::wrap)
    }

    /// Like [`stdin`](Self::stdin), but a Windows console echoes and gives whole lines, as a Unix
    /// terminal does. Everywhere else it is `stdin`.
    ///
    /// A pipe or a file can give several lines in one read, or half of one. So **do not wait and then
    /// read through a `BufReader`**: no wait sees the lines in its buffer, and half a line blocks it.
    /// Split the bytes yourself, as below. "Lines in a loop", in the package's `docs/recipes.md`, has
    /// the whole loop. An async `BufReader` needs no wait, and works.
    ///
    /// On a console it follows the console's mode, and does not change it. With `ENABLE_LINE_INPUT`
    /// off it gives keys as `stdin` does. With it on, which is the default:
    ///
    /// - It is signaled when a line is finished. CR and LF each finish one, and read as `\n`. A read
    ///   gives at most one line, and a finished line goes to whichever `Input` reads first.
    /// - Typing is echoed if `ENABLE_ECHO_INPUT` is on, while something waits for or reads this input.
    ///   Control characters echo as `^X`. Backspace erases a whole character, and on the screen too
    ///   if nothing was printed meanwhile. There is no history, and no other editing.
    /// - Ctrl-Z or Ctrl-D on an empty line is one read of 0, after which it can be read again.
    ///   Later in a line, it makes the text so far readable, with no `\n`. So does turning line
    ///   input off.
    /// - **A wait takes keys from the console**, so other readers do not get the unfinished line.
    ///   The process has one such line. It outlives a cancelled wait or a drop, and the next
    ///   `stdin_cooked` goes on with it.
    /// - Ctrl-C discards the unfinished line, whoever catches it. The one exception is a handler of
    ///   other code that was added after the line's last key.
    ///
    /// Its limits:
    ///
    /// - Ctrl-C does not discard keys that were typed while nothing was waiting. The same holds for
    ///   std.
    /// - Turning line input off wakes no wait that is already asleep.
    /// - Echo blocks, even in `try_read`, while the console is paused or text is selected.
    /// - While another library's Ctrl-C handler is running, one key can take 100 ms.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new).
    ///
    /// # Examples
    ///
    /// ```no_run
    /// let (stdin, mut bytes, mut text) = (waitany::Input::stdin_cooked()?, [0; 4096], Vec::new());
    /// while stdin.wait(std::time::Duration::from_secs(10))? {
    ///     let count @ 1.. = stdin.try_read(&mut bytes)? else { break };
    ///     text.extend(&bytes[..count]);
    ///     while let Some(end) = text.iter().position(|&byte| byte == b'\n') {
    ///         println!("got {}", String::from_utf8_lossy(&text[..end]));
    ///         text.drain(..=end);
    ///     }
    /// }
    /// # std::io::Result::Ok(())
    /// ```
    pub fn stdin_cooked() -> io::Result<Self> {
        sys::Input::stdin_cooked().map(Self::wrap)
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
        sys::Input::new(source.into()).map(Self::wrap)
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

    fn wrap(inner: sys::Input) -> Self {
        Self {
            inner,
            #[cfg(any(feature = "futures", feature = "tokio"))]
            reading: Default::default(),
        }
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
        retry::blocking(self.handle(), || self.try_read(buffer))
    }
}

/// Blocks until there is data, the end or an error.
impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}
