//! A kernel mutex, which processes can share.

use std::marker::PhantomData;
use std::{fmt, io};

use super::release_mutex;
use crate::handle::{Handle, Waitable};
use crate::sys::windows;
use crate::timeout::Timeout;
use crate::wait::wait_for_handles;

/// A lock that one thread owns at a time, in all processes together. Get one from
/// [`create_named_mutex`](super::create_named_mutex), or adopt a handle with `TryFrom`.
///
/// It is recursive: its owner can lock it again. If the owner exits without releasing it, the next
/// lock reports that it was *abandoned*. Clones refer to the same mutex.
///
/// A blocking wait for a list acquires it without a guard, so call [`release_mutex`] afterwards.
/// Sets and async waits fail with `Unsupported`, because a background thread would become its
/// owner.
///
/// # Examples
///
/// ```
/// use waitany::Timeout;
/// use waitany::win32::create_named_mutex;
///
/// let mutex = create_named_mutex("my-tool-instance")?.into_inner();
/// let Some(_running) = mutex.lock(Timeout::ZERO)? else {
///     println!("another instance is running");
///     return Ok(());
/// };
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Mutex {
    pub(super) inner: windows::Mutex,
}

impl Mutex {
    /// Blocks until this thread owns the mutex. Returns `None` if time ran out.
    ///
    /// # Errors
    ///
    /// The same as for [`wait_for_handles`].
    #[doc(alias = "WaitOne")]
    pub fn lock(&self, timeout: impl Into<Timeout>) -> io::Result<Option<MutexGuard<'_>>> {
        Ok(wait_for_handles(&[self.handle()], timeout)?.map(|acquired| MutexGuard {
            mutex: self,
            abandoned: acquired.is_abandoned(),
            stays_on_its_thread: PhantomData,
        }))
    }
}

impl Waitable for Mutex {
    fn handle(&self) -> Handle<'_> {
        Handle::new(self.inner.object())
    }
}

impl fmt::Debug for Mutex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mutex").field(&self.inner.object()).finish()
    }
}

/// Ownership of a [`Mutex`], which ends when this is dropped.
///
/// Only the thread that owns a mutex can release it, so a guard can be lent to another thread,
///
/// ```
/// let mutex = waitany::win32::create_named_mutex("my-tool-lent")?.into_inner();
/// let guard = mutex.lock(None)?;
/// std::thread::scope(|scope| drop(scope.spawn(|| guard.is_some())));
/// # std::io::Result::Ok(())
/// ```
///
/// but not moved there:
///
/// ```compile_fail,E0277
/// let mutex = waitany::win32::create_named_mutex("my-tool-moved")?.into_inner();
/// let guard = mutex.lock(None)?;
/// std::thread::scope(|scope| drop(scope.spawn(move || guard.is_some())));
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "the mutex is released as soon as its guard is dropped"]
pub struct MutexGuard<'a> {
    mutex: &'a Mutex,
    abandoned: bool,
    stays_on_its_thread: PhantomData<std::sync::MutexGuard<'a, ()>>,
}

impl MutexGuard<'_> {
    /// Returns whether the last owner exited without releasing the mutex. The data that it guards
    /// may then be inconsistent.
    #[doc(alias = "WAIT_ABANDONED", alias = "AbandonedMutexException")]
    #[must_use]
    pub fn is_abandoned(&self) -> bool {
        self.abandoned
    }
}

impl Drop for MutexGuard<'_> {
    fn drop(&mut self) {
        // It fails only if `release_mutex` has been called once too often.
        let _ = release_mutex(self.mutex);
    }
}
