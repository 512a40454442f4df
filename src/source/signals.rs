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
/// - **For a request to stop, the newest handler wins.** A new `Signals` hides the handler of a
///   library that came earlier, such as tokio's `ctrl_c`. On Unix that handler works again once you
///   have dropped each `Signals` that you made after it.
/// - **A notice also reaches an earlier handler**, once. A notice is a signal that does not ask the
///   program to stop: [`Resize`](Signal::Resize), [`User1`](Signal::User1) and
///   [`User2`](Signal::User2). Their default action does not run.
/// - **A library that comes later may hide this one.** Otherwise, once nothing catches a signal any
///   more, the earlier behaviour is back.
/// - **Other calls can be interrupted.** On Unix, a caught signal can make a call that has a timeout,
///   such as `poll`, fail with `EINTR`, as under any handler. This crate's own waits go on.
/// - **A blocked signal never arrives.** On Unix a program inherits its parent's signal mask, and
///   this crate does not change it.
/// - **An ignored signal stays ignored.** Under `nohup`, `Hangup` never arrives, and children
///   still inherit the ignoring.
/// - **On Windows, `Hangup` and `Terminate` cannot be survived.** Once one is caught, the program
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
        Self::new(&Signal::STOP_REQUESTS)
    }

    /// Takes one of the signals that came, if any.
    ///
    /// A signal that came twice before it was taken is returned once. Different signals come in
    /// no particular order.
    pub fn take(&self) -> Option<Signal> {
        self.catcher.take()
    }
}
