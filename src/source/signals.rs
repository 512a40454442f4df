use std::io;
use std::sync::Arc;

use crate::engine::Catcher;
use crate::sys::error::invalid_input;
use crate::sys::{Latch, Signal};

/// Catches Ctrl-C and other signals, for as long as it, a clone of it, or a set that lists it lives.
///
/// It is signaled from a signal's arrival until [`take`](Self::take) has returned each kind that
/// came, so one that comes between waits is not missed. A wait takes nothing. Every live `Signals`
/// gets each signal that it asked for. Clones share the signals that have come.
///
/// # Sharing the process
///
/// - On Unix a signal also reaches a handler that was there first, such as tokio's, but its default
///   action does not run. On Windows the newest handler wins.
/// - A library that comes later may hide this one. Otherwise the earlier behaviour is back once
///   nothing catches a signal any more.
/// - A signal that the parent process left ignored or blocked, as `nohup` does, never arrives.
/// - On Windows, `Hangup` and `Terminate` cannot be survived. Once one is caught, the program
///   has a few seconds (5 after a console's close) to clean up, and ends when `main` returns.
///
/// # Examples
///
/// ```no_run
/// use std::time::Duration;
/// use waitany::Signals;
///
/// let shutdown = Signals::shutdown()?;
/// while !shutdown.wait(Duration::from_secs(1))? {
///     println!("working");
/// }
/// println!("cleaning up after {:?}", shutdown.take());
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "SetConsoleCtrlHandler", alias = "CancelKeyPress", alias = "CtrlC")]
#[doc(alias = "sigaction", alias = "signalfd", alias = "PosixSignalRegistration")]
#[derive(Clone)]
pub struct Signals {
    inner: Latch,
    catcher: Arc<Catcher>,
}

source!(Signals, "there is a signal to take");

impl Signals {
    /// Starts catching these signals.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `signals` is empty.
    /// - The OS error if a handle, a descriptor or the handler is refused.
    /// - On Unix, an error once this crate has replaced more than 32 different handlers of one
    ///   signal.
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        if signals.is_empty() {
            return Err(invalid_input("the list of signals to catch is empty"));
        }
        let (catcher, latch) = Catcher::new(signals)?;
        let catcher = Arc::new(catcher);
        Ok(Self { inner: latch.keeping(catcher.clone()), catcher })
    }

    /// Starts catching every request to stop: [`Interrupt`](Signal::Interrupt),
    /// [`Quit`](Signal::Quit), [`Terminate`](Signal::Terminate) and [`Hangup`](Signal::Hangup).
    ///
    /// # Errors
    ///
    /// The OS error if a handle, a descriptor or the handler is refused.
    pub fn shutdown() -> io::Result<Self> {
        Self::new(&Signal::SHUTDOWN)
    }

    /// Takes one of the signals that came, if any.
    ///
    /// A signal that came twice before it was taken is returned once. Different signals come in
    /// no particular order.
    pub fn take(&self) -> Option<Signal> {
        self.catcher.take()
    }
}
