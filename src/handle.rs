//! What can be waited for, and what a wait reports.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{fmt, io};

use crate::sys::contract::AsObject;
use crate::sys::{self, BorrowedObject, Winner, error};

/// The most handles in one list, on every system. A [`WaitSet`](crate::WaitSet) has no limit.
pub const MAX_HANDLES: usize = sys::MAX_OBJECTS;

/// A borrowed waitable object.
///
/// Get one from [`Waitable::handle`], or convert a `BorrowedHandle` (Windows) or a `BorrowedFd`
/// (Unix). Handles from one source or its clones are equal. A duplicate that the OS has made is not
/// equal to its original.
///
/// On Windows, the plain handle of a pipe, a file or a socket does not signal readiness. A wait for
/// one usually returns at once, whether or not there is data. Use [`Input`](crate::Input),
/// [`OutputPipe`](crate::OutputPipe) or [`Socket`](crate::Socket) for those.
///
/// ```
/// use waitany::{Event, Timeout, Waitable, wait_for_handles};
///
/// let event = Event::new()?;
/// let handle = event.handle();
/// wait_for_handles(&[handle], Timeout::ZERO)?;
/// drop(event);
/// # std::io::Result::Ok(())
/// ```
///
/// It cannot outlive its object:
///
/// ```compile_fail,E0505
/// use waitany::{Event, Timeout, Waitable, wait_for_handles};
///
/// let event = Event::new()?;
/// let handle = event.handle();
/// drop(event);
/// wait_for_handles(&[handle], Timeout::ZERO)?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "HANDLE", alias = "WaitHandle")]
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub(crate) object: BorrowedObject<'a>,
}

impl<'a> Handle<'a> {
    pub(crate) fn new(object: BorrowedObject<'a>) -> Self {
        Self { object }
    }
}

impl PartialEq for Handle<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.object == other.object
    }
}

impl Eq for Handle<'_> {}

impl Hash for Handle<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.object.hash(state);
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.object).finish()
    }
}

impl AsObject for Handle<'_> {
    fn as_object(&self) -> BorrowedObject<'_> {
        self.object
    }
}

pub(crate) fn too_many(length: usize) -> io::Error {
    error::invalid_input(format!(
        "cannot wait for {length} handles in one list: the limit is {MAX_HANDLES}; use a WaitSet"
    ))
}

/// Something that can be waited for.
///
/// To implement it for a type of your own, return the handle of what that type wraps:
///
/// ```
/// use waitany::{Event, Handle, Waitable};
///
/// struct Shutdown(Event);
///
/// impl Waitable for Shutdown {
///     fn handle(&self) -> Handle<'_> {
///         self.0.handle()
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be waited for as it is",
    label = "this is not `Waitable`",
    note = "for a `Child`, use `waitany::Process::from_child`",
    note = "for a `ChildStdout`, `ChildStderr`, pipe, file or standard input, use `waitany::Input`",
    note = "for a `ChildStdin` or the writing end of a pipe, use `waitany::OutputPipe`",
    note = "for a `TcpListener`, `TcpStream` or `UdpSocket`, use `waitany::Socket::new`"
)]
pub trait Waitable {
    /// Returns a handle to put in a list or a set.
    fn handle(&self) -> Handle<'_>;
}

impl Waitable for Handle<'_> {
    fn handle(&self) -> Handle<'_> {
        *self
    }
}

impl<T: Waitable + ?Sized> Waitable for &T {
    fn handle(&self) -> Handle<'_> {
        T::handle(self)
    }
}

impl<T: Waitable + ?Sized> Waitable for Box<T> {
    fn handle(&self) -> Handle<'_> {
        T::handle(self)
    }
}

impl<T: Waitable + ?Sized> Waitable for Arc<T> {
    fn handle(&self) -> Handle<'_> {
        T::handle(self)
    }
}

/// On Windows, any waitable kernel object. On Unix, any descriptor, which is signaled while it
/// is readable, hung up or in error.
impl<'a> From<sys::Borrowed<'a>> for Handle<'a> {
    fn from(foreign: sys::Borrowed<'a>) -> Self {
        Self::new(BorrowedObject::foreign(foreign))
    }
}

impl Waitable for sys::Borrowed<'_> {
    fn handle(&self) -> Handle<'_> {
        Handle::from(*self)
    }
}

impl Waitable for sys::Owned {
    fn handle(&self) -> Handle<'_> {
        Handle::from(sys::borrow(self))
    }
}

/// The signaled object that a wait for a list of handles returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signaled<'a> {
    index: usize,
    handle: Handle<'a>,
    abandoned: bool,
}

impl<'a> Signaled<'a> {
    pub(crate) fn new(handles: &[Handle<'a>], Winner { index, abandoned }: Winner) -> Self {
        Self { index, handle: handles[index], abandoned }
    }

    /// Returns its index in the list.
    #[must_use]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Returns its handle, as it was listed.
    #[must_use]
    pub fn handle(&self) -> Handle<'a> {
        self.handle
    }

    /// Returns whether it is `source`, or a clone of `source`.
    #[must_use]
    pub fn is(&self, source: &(impl Waitable + ?Sized)) -> bool {
        self.handle == source.handle()
    }

    /// Returns whether it is a Win32 mutex whose owner exited without releasing it. The calling
    /// thread now owns the mutex, but the data that it guards may be inconsistent.
    #[doc(alias = "WAIT_ABANDONED")]
    #[must_use]
    pub fn is_abandoned(&self) -> bool {
        self.abandoned
    }
}

/// The result of a successful [`wait_for_all_handles`](crate::wait_for_all_handles).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllSignaled {
    pub(crate) abandoned: bool,
}

impl AllSignaled {
    /// Returns whether any Win32 mutex in the list had been abandoned: see
    /// [`Signaled::is_abandoned`]. The calling thread owns them all either way.
    #[must_use]
    pub fn is_abandoned(&self) -> bool {
        self.abandoned
    }
}
