//! Windows only: named objects, mutexes, window messages, exit codes, and calls on plain handles.
//!
//! ```
//! use waitany::win32::{create_win32_event, set_event};
//! use waitany::{Timeout, Waitable, wait_for_handles};
//!
//! let event = create_win32_event()?;
//! set_event(&event)?;
//! assert!(wait_for_handles(&[event.handle()], Timeout::ZERO)?.is_some());
//! # std::io::Result::Ok(())
//! ```

mod calls;
mod convert;
mod messages;
mod mutex;
mod named;
mod security;

pub use calls::{
    INFINITE, MAXIMUM_WAIT_OBJECTS, WAIT_TIMEOUT, close_handle, create_win32_event, exit_code,
    release_mutex, reset_event, set_event,
};
pub use messages::{HandleOrMessage, wait_for_handles_or_messages};
pub use mutex::{Mutex, MutexGuard};
pub use named::{
    Named, ResetMode, create_named_event, create_named_mutex, create_named_semaphore,
    open_named_event, open_named_mutex, open_named_semaphore,
};
pub use security::Security;
