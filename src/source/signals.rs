use std::io;
use std::sync::Arc;

use crate::engine::Catcher;
use crate::sys::error::invalid_input;
use crate::sys::{Latch, Signal};

/// Catches Ctrl-C and other signals. It stops once it and its clones are dropped, and no set
/// contains it.
///
/// It stays signaled until [`take`](Self::take) has returned every pending signal, so one that
/// arrives between waits is not missed. A wait does not clear it. Each `Signals` receives every
/// signal that it asked for, while clones share their pending signals.
///
/// A caught signal no longer ends the program, and it wakes only the waits that list this
/// `Signals`. So list it in every wait that Ctrl-C should interrupt.
///
/// # Sharing the process
///
/// - On Unix a signal also reaches a handler that was there first, such as tokio's, but its default
///   action does not run. On Windows the newest handler wins.
/// - A handler that is installed later may hide ours. Otherwise a signal's earlier behaviour is
///   restored when its last `Signals` is dropped.
/// - A signal that the parent process left ignored or blocked, as `nohup` does, never arrives.
/// - On Windows, `Hangup` and `Terminate` always end the process. Catching one leaves a few seconds
///   to clean up and return from `main`: 5 after the console is closed.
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

source!(Signals, "a signal is pending");

impl Signals {
    /// Starts catching these signals.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if `signals` is empty.
    /// - The OS error if a handle or a descriptor cannot be created, or the handler cannot be
    ///   installed.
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

    /// Starts catching the shutdown signals: [`Interrupt`](Signal::Interrupt),
    /// [`Quit`](Signal::Quit), [`Terminate`](Signal::Terminate) and [`Hangup`](Signal::Hangup).
    ///
    /// # Errors
    ///
    /// The OS error if a handle or a descriptor cannot be created, or the handler cannot be
    /// installed.
    pub fn shutdown() -> io::Result<Self> {
        Self::new(&Signal::SHUTDOWN)
    }

    /// Removes and returns one pending signal, if there is any.
    ///
    /// A signal that arrived twice meanwhile is returned once. Different signals are returned in no
    /// particular order.
    pub fn take(&self) -> Option<Signal> {
        self.catcher.take()
    }
}
