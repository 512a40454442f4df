//! Events and semaphores that processes share by name.

use std::ffi::OsStr;
use std::io;

use crate::source::{Event, Semaphore};
use crate::sys;
use crate::sys::windows::Name;

/// What ends an event's signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResetMode {
    /// Only `reset`, so one `set` releases every waiter.
    Manual,
    /// Also the one wait that it releases.
    Auto,
}

/// A named object, and whether this call made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named<T> {
    /// The name was free.
    Created(T),
    /// The object was already there, and keeps its own mode, state and counts.
    Existing(T),
}

impl<T> Named<T> {
    /// The object, whoever made it.
    pub fn into_inner(self) -> T {
        match self {
            Self::Created(object) | Self::Existing(object) => object,
        }
    }

    fn new(object: T, existed: bool) -> Self {
        if existed { Self::Existing(object) } else { Self::Created(object) }
    }
}

/// Makes a named event that is not signaled, or opens the one that has this name.
///
/// A name is case-sensitive, and from 1 to 259 UTF-16 units long. It is seen in this logon
/// session, or in all if it starts with `Global\`; it holds no other backslash. The object gets
/// Windows' default security, is not inherited, and lasts until its last handle closes.
///
/// # Errors
///
/// - [`InvalidInput`](io::ErrorKind::InvalidInput) if the name is empty, is too long, holds a
///   NUL, or belongs to another kind of object.
/// - The OS error otherwise, as when access is denied.
///
/// # Examples
///
/// ```
/// use waitany::win32::{Named, ResetMode, create_named_event, open_named_event};
///
/// let name = format!("my-service-{}-reload", std::process::id());
/// let Named::Created(reload) = create_named_event(&name, ResetMode::Auto)? else {
///     panic!("the service is already running");
/// };
/// open_named_event(&name)?.set()?; // usually in another process
/// assert!(reload.wait(None)?);
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "CreateEventW", alias = "EventWaitHandle")]
pub fn create_named_event(name: impl AsRef<OsStr>, mode: ResetMode) -> io::Result<Named<Event>> {
    let name = Name::new(name.as_ref())?;
    let (inner, existed) = sys::Event::create_named(&name, None, mode == ResetMode::Manual)?;
    Ok(Named::new(Event { inner }, existed))
}

/// Opens the event that has this name. Where its security allows only waiting, `set` will fail.
///
/// # Errors
///
/// [`NotFound`](io::ErrorKind::NotFound) if nothing has the name, and those of
/// [`create_named_event`].
#[doc(alias = "OpenEventW", alias = "OpenExisting")]
pub fn open_named_event(name: impl AsRef<OsStr>) -> io::Result<Event> {
    sys::Event::open_named(&Name::new(name.as_ref())?).map(|inner| Event { inner })
}

/// Makes a named semaphore, or opens the one that has this name.
///
/// Names work as for [`create_named_event`].
///
/// # Errors
///
/// Those of [`Semaphore::new`] and [`create_named_event`].
///
/// # Examples
///
/// ```
/// use waitany::win32::create_named_semaphore;
///
/// // At most four at a time, in all processes together.
/// let slots = create_named_semaphore("my-tool-slots", 4, 4)?.into_inner();
/// slots.wait(None)?;
/// slots.release(1)?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "CreateSemaphoreW")]
pub fn create_named_semaphore(
    name: impl AsRef<OsStr>,
    initial: u32,
    max: u32,
) -> io::Result<Named<Semaphore>> {
    Semaphore::check_counts(initial, max)?;
    let (inner, existed) =
        sys::Semaphore::create_named(&Name::new(name.as_ref())?, None, initial, max)?;
    Ok(Named::new(Semaphore { inner }, existed))
}

/// Opens the semaphore that has this name. Where its security allows only waiting, `release`
/// will fail.
///
/// # Errors
///
/// [`NotFound`](io::ErrorKind::NotFound) if nothing has the name, and those of
/// [`create_named_event`].
#[doc(alias = "OpenSemaphoreW")]
pub fn open_named_semaphore(name: impl AsRef<OsStr>) -> io::Result<Semaphore> {
    sys::Semaphore::open_named(&Name::new(name.as_ref())?).map(|inner| Semaphore { inner })
}
