//! The public enums that the back ends need too.

use std::fmt;

/// What an [`Input`](crate::Input) reads from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InputKind {
    /// A Windows console or a Unix terminal.
    Terminal,
    /// A pipe. On Unix also any other stream, such as a socket.
    Pipe,
    /// A file, which is always ready.
    File,
    /// `NUL`, `/dev/null` or a missing standard input: always at end of file.
    Null,
}

/// Declares an enum and its `ALL`, so that `ALL[variant as usize]` is always that variant.
macro_rules! listed_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$meta])* pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub(crate) const ALL: [Self; [$($name::$variant),*].len()] = [$(Self::$variant),*];
        }
    };
}

listed_enum! {
    /// A Unix signal or a Windows console event, which [`Signals`](crate::Signals) can catch.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[non_exhaustive]
    pub enum Signal {
        /// `SIGINT`, or Ctrl-C on Windows.
        #[doc(alias = "SIGINT", alias = "CTRL_C_EVENT")]
        Interrupt,
        /// `SIGQUIT`, or Ctrl-Break on Windows.
        #[doc(alias = "SIGQUIT", alias = "CTRL_BREAK_EVENT")]
        Quit,
        /// `SIGTERM`. On Windows, the system is shutting down. Services receive this, and so do
        /// console programs that have not loaded `user32.dll` or `gdi32.dll`. Those also receive a
        /// logoff event, which this crate does not catch. That event goes to other handlers, and by
        /// default ends the program.
        #[doc(alias = "SIGTERM", alias = "CTRL_SHUTDOWN_EVENT")]
        Terminate,
        /// `SIGHUP`. On Windows, the console was closed.
        #[doc(alias = "SIGHUP", alias = "CTRL_CLOSE_EVENT")]
        Hangup,
        /// `SIGWINCH`: the terminal's size has changed. Windows puts this in the console's input
        /// queue, so there it arrives only while a console [`Input`](crate::Input) is waited for or
        /// read. `ENABLE_WINDOW_INPUT` is on while it is caught. `process::exit` drops no
        /// `Signals`, and so leaves that mode on.
        ///
        /// A classic Windows console reports a change of its buffer's size, and a switch to or from the
        /// alternate screen. It reports a change of the window's height alone only with
        /// `ENABLE_VIRTUAL_TERMINAL_INPUT` on.
        #[doc(alias = "SIGWINCH", alias = "WINDOW_BUFFER_SIZE_EVENT")]
        Resize,
        /// `SIGUSR1`. On Windows it never arrives.
        #[doc(alias = "SIGUSR1")]
        User1,
        /// `SIGUSR2`. On Windows it never arrives.
        #[doc(alias = "SIGUSR2")]
        User2,
    }
}

impl Signal {
    pub(crate) const SHUTDOWN: [Self; 4] =
        [Self::Interrupt, Self::Quit, Self::Terminate, Self::Hangup];
}

/// A few lower-case words for a message, which are the same on every system.
///
/// ```
/// assert_eq!(format!("stopping: {}", waitany::Signal::Interrupt), "stopping: interrupt");
/// ```
impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Interrupt => "interrupt",
            Self::Quit => "quit",
            Self::Terminate => "terminate",
            Self::Hangup => "hangup",
            Self::Resize => "resize",
            Self::User1 => "user signal 1",
            Self::User2 => "user signal 2",
        })
    }
}
