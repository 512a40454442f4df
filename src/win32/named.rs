//! Events, semaphores and mutexes that processes share by name.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::OwnedHandle;

use super::Mutex;
use crate::source::{Event, Semaphore};
use crate::sys::windows::{self, Name};

/// How an event stops being signaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResetMode {
    /// It stays signaled until `reset`, so one `set` wakes every waiter.
    Manual,
    /// A wait resets it, so one `set` wakes one waiter.
    Auto,
}

/// A named object, and whether this call created it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named<T> {
    /// The name was free.
    Created(T),
    /// The object was already there, and keeps its own mode, state, counts and security.
    Existing(T),
}

impl<T> Named<T> {
    /// Returns the object, whoever created it.
    pub fn into_inner(self) -> T {
        match self {
            Self::Created(object) | Self::Existing(object) => object,
        }
    }

    pub(super) fn new((handle, existed): (OwnedHandle, bool), wrap: fn(OwnedHandle) -> T) -> Self {
        if existed { Self::Existing(wrap(handle)) } else { Self::Created(wrap(handle)) }
    }
}

/// Creates a named event that is not signaled, or opens the one that has this name.
///
/// A name is case-sensitive, and from 1 to 259 UTF-16 units long. It is visible in this logon
/// session, or in all if it starts with `Global\`. A backslash may only follow a namespace. The
/// object gets Windows' default security (see [`Security`](super::Security) for another), is not
/// inherited, and lasts until its last handle closes.
///
/// `Existing` does not mean that your program is already running, since any client's handle keeps
/// the name alive. Use a [`Mutex`] to learn that.
///
/// The handle has full access. If an existing event's security denies that, it has the rights of
/// [`open_named_event`].
///
/// # Errors
///
/// - [`InvalidInput`](io::ErrorKind::InvalidInput) if the name is empty, is too long, contains a
///   NUL, or belongs to another kind of object. Also for a backslash that does not follow a
///   namespace, as in a file's path.
/// - The OS error otherwise, as when access is denied.
///
/// # Examples
///
/// ```
/// use waitany::win32::{ResetMode, create_named_event, open_named_event};
///
/// let name = format!("my-service-{}-reload", std::process::id());
/// let reload = create_named_event(&name, ResetMode::Auto)?.into_inner();
/// open_named_event(&name)?.set()?; // usually in another process
/// assert!(reload.wait(None)?);
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "CreateEventW", alias = "EventWaitHandle")]
pub fn create_named_event(name: impl AsRef<OsStr>, mode: ResetMode) -> io::Result<Named<Event>> {
    Ok(Named::new(Name::new(name.as_ref())?.create_event(None, mode == ResetMode::Manual)?, event))
}

/// Opens the event that has this name, with the rights to wait, to signal and to ask for the reset
/// mode. Where its security allows only waiting, `set` will fail.
///
/// # Errors
///
/// [`NotFound`](io::ErrorKind::NotFound) if nothing has the name. Otherwise the same as for
/// [`create_named_event`].
#[doc(alias = "OpenEventW", alias = "OpenExisting")]
pub fn open_named_event(name: impl AsRef<OsStr>) -> io::Result<Event> {
    Name::new(name.as_ref())?.open_event().map(event)
}

/// Creates a named semaphore, or opens the one that has this name.
///
/// Names work as for [`create_named_event`]. Nobody owns a count, so a slot is lost if the process
/// that took it dies before releasing it, for as long as any other process has the semaphore open.
/// A [`Mutex`] recovers from its owner's death.
///
/// # Errors
///
/// The same as for [`Semaphore::new`] and [`create_named_event`].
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
    Ok(Named::new(Name::new(name.as_ref())?.create_semaphore(None, initial, max)?, semaphore))
}

/// Opens the semaphore that has this name. Where its security allows only waiting, `release`
/// will fail.
///
/// # Errors
///
/// [`NotFound`](io::ErrorKind::NotFound) if nothing has the name. Otherwise the same as for
/// [`create_named_event`].
#[doc(alias = "OpenSemaphoreW")]
pub fn open_named_semaphore(name: impl AsRef<OsStr>) -> io::Result<Semaphore> {
    Name::new(name.as_ref())?.open_semaphore().map(semaphore)
}

/// Creates a named mutex that nobody owns, or opens the one that has this name.
///
/// Names work as for [`create_named_event`]. [`Mutex`] has an example.
///
/// # Errors
///
/// The same as for [`create_named_event`].
#[doc(alias = "CreateMutex", alias = "CreateMutexW")]
pub fn create_named_mutex(name: impl AsRef<OsStr>) -> io::Result<Named<Mutex>> {
    Ok(Named::new(Name::new(name.as_ref())?.create_mutex(None)?, mutex))
}

/// Opens the mutex that has this name.
///
/// # Errors
///
/// [`NotFound`](io::ErrorKind::NotFound) if nothing has the name. Otherwise the same as for
/// [`create_named_event`].
#[doc(alias = "OpenMutexW")]
pub fn open_named_mutex(name: impl AsRef<OsStr>) -> io::Result<Mutex> {
    Name::new(name.as_ref())?.open_mutex().map(mutex)
}

pub(super) fn event(handle: OwnedHandle) -> Event {
    Event { inner: windows::Event::named(handle) }
}

pub(super) fn semaphore(handle: OwnedHandle) -> Semaphore {
    Semaphore { inner: windows::Semaphore::named(handle) }
}

pub(super) fn mutex(handle: OwnedHandle) -> Mutex {
    Mutex { inner: windows::Mutex::named(handle) }
}
