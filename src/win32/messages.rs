//! The wait of a thread that has windows.

use std::io;

use crate::handle::{Handle, MAX_HANDLES, Signaled};
use crate::sys::error::invalid_input;
use crate::sys::windows::wait_or_message;
use crate::timeout::Timeout;

/// The message queue counts as one of a kernel wait's 64 handles.
const MAX_HANDLES_BESIDE_MESSAGES: usize = MAX_HANDLES - 1;

/// The result of [`wait_for_handles_or_messages`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleOrMessage<'a> {
    /// One of the handles was signaled.
    Handle(Signaled<'a>),
    /// The thread's queue has a message, or had one a moment ago.
    Message,
}

/// Blocks until one of up to 63 `handles` is signaled, or the thread's queue has a message. Returns
/// `None` if time ran out.
///
/// Any message counts, posted or sent, even one that was peeked at before. The wait removes none.
/// After `Message` the queue may be empty again, so drain it with `PeekMessage`, never with
/// `GetMessage`, which would block.
///
/// The handles work as in [`wait_for_handles`](crate::wait_for_handles), and win over a message. So
/// a handle that stays signaled starves the thread's windows until you clear it. With no handles,
/// this waits for a message.
///
/// The first call loads `user32.dll`. From then on Windows tells the process of logoff and shutdown
/// through window messages, so [`Signal::Terminate`](crate::Signal::Terminate) never arrives.
///
/// # Errors
///
/// The same as for `wait_for_handles`, with a limit of 63 handles.
///
/// # Examples
///
/// The example `message_loop` is a whole program.
///
/// ```
/// use std::time::Duration;
/// use waitany::win32::{HandleOrMessage, wait_for_handles_or_messages};
/// use waitany::{Timer, Waitable};
///
/// # fn dispatch_all_messages() {}
/// let done = Timer::after(Duration::from_millis(5))?;
/// while let Some(HandleOrMessage::Message) = wait_for_handles_or_messages(&[done.handle()], None)? {
///     dispatch_all_messages();
/// }
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "MsgWaitForMultipleObjects", alias = "MsgWaitForMultipleObjectsEx")]
pub fn wait_for_handles_or_messages<'a>(
    handles: &[Handle<'a>],
    timeout: impl Into<Timeout>,
) -> io::Result<Option<HandleOrMessage<'a>>> {
    if handles.len() > MAX_HANDLES_BESIDE_MESSAGES {
        return Err(invalid_input(format!(
            "cannot wait for {} handles beside messages: the limit is {MAX_HANDLES_BESIDE_MESSAGES}",
            handles.len()
        )));
    }
    let winner = wait_or_message(handles, timeout.into().deadline())?;
    Ok(winner.map(|winner| match winner.index < handles.len() {
        true => HandleOrMessage::Handle(Signaled::new(handles, winner)),
        false => HandleOrMessage::Message,
    }))
}
