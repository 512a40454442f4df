use std::io;

use crate::engine::Catcher;
use crate::sys::{Interrupt, Latch, Signal};

/// Catches Ctrl-C, and Ctrl-Break on Windows, for as long as it lives.
///
/// Most programs want [`Signals`](crate::Signals). Use `CtrlC` in two cases:
///
/// - Dropping it has to stop the catching, even while a set lists it. A `Signals` goes on catching
///   until it is removed from its sets.
/// - On Unix, you want `SIGINT` even if the parent process left it ignored.
///
/// It is signaled from an interrupt until [`take`](Self::take), so one that comes between waits
/// is not missed. Every live `CtrlC` gets each interrupt. When the last is dropped the earlier
/// behaviour is back: by default, Ctrl-C ends the process.
///
/// **Keep it in a variable.** A set does not keep it catching, so after
/// `set.insert(key, &CtrlC::new()?)` Ctrl-C still ends the process.
///
/// The newest handler wins: this hides the handler of a library that came earlier, such as tokio's
/// `ctrl_c`, and a library that comes later may hide this one.
///
/// A Windows process that was told to ignore Ctrl-C, as by `CREATE_NEW_PROCESS_GROUP`, goes on
/// ignoring it.
///
/// # Examples
///
/// ```no_run
/// use std::time::Duration;
/// use waitany::CtrlC;
///
/// let ctrl_c = CtrlC::new()?;
/// while !ctrl_c.wait(Duration::from_secs(1))? {
///     println!("working");
/// }
/// println!("stopped by {:?}", ctrl_c.take());
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "SetConsoleCtrlHandler", alias = "SIGINT", alias = "CancelKeyPress")]
pub struct CtrlC {
    inner: Latch,
    catcher: Catcher,
}

source!(CtrlC, "there is an interrupt to take");

impl CtrlC {
    /// Starts catching interrupts.
    ///
    /// # Errors
    ///
    /// The OS error if a handle, a descriptor or the handler is refused.
    pub fn new() -> io::Result<Self> {
        Catcher::for_interrupts().map(|(catcher, inner)| Self { inner, catcher })
    }

    /// Takes the interrupt that came, if any, and clears the signal.
    ///
    /// Repeats of one kind merge. If both kinds came, the older is first, and the signal stays
    /// until both are taken.
    pub fn take(&self) -> Option<Interrupt> {
        self.catcher.take().map(|signal| match signal {
            Signal::Quit => Interrupt::CtrlBreak,
            _ => Interrupt::CtrlC,
        })
    }
}
