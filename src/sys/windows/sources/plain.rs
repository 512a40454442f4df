//! Events, semaphores and mutexes, which are plain kernel objects.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::sync::Arc;

use windows_sys::Win32::Foundation::ERROR_TOO_MANY_POSTS;

use crate::sys::sync::{self, lock_if_alive};
use crate::sys::windows::kernel;
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin, event_effect};
use crate::sys::windows::kernel::error::os_error;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) owned: OwnedObject,
}

impl Event {
    pub(crate) fn manual_reset() -> io::Result<Self> {
        Ok(Self::wrap(kernel::create_event(true)?, Effect::Nothing, Origin::Unnamed))
    }

    /// A manual-reset one that starts out set.
    pub(crate) fn signaled() -> io::Result<Self> {
        let event = Self::manual_reset()?;
        event.set().map(|()| event)
    }

    pub(crate) fn auto_reset() -> io::Result<Self> {
        Ok(Self::wrap(kernel::create_event(false)?, Effect::ResetsEvent, Origin::Unnamed))
    }

    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Event.require(handle.as_handle())?;
        let effect = event_effect(handle.as_handle());
        let origin = Kind::Event.origin(handle.as_handle());
        Ok(Self::wrap(handle, effect, origin))
    }

    /// For a handle that was opened by name, with the right to wait.
    pub(crate) fn named(handle: OwnedHandle) -> Self {
        let effect: Effect = event_effect(handle.as_handle());
        Self::wrap(handle, effect, Origin::Opened)
    }

    fn wrap(handle: OwnedHandle, effect: Effect, origin: Origin) -> Self {
        Self { owned: OwnedObject::plain(handle, effect, origin) }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    pub(crate) fn set(&self) -> io::Result<()> {
        kernel::set_event(self.owned.handle())
    }

    pub(crate) fn reset(&self) -> io::Result<()> {
        kernel::reset_event(self.owned.handle())
    }
}

/// The caller has checked that every count is at most `i32::MAX`.
#[derive(Clone)]
pub(crate) struct Semaphore {
    pub(crate) owned: OwnedObject,
    /// For one that we made, whose maximum we keep ourselves. The kernel's would reject a count
    /// that is given back after a refill. The lock is held from checking the count until the
    /// release.
    max: Option<Arc<sync::Mutex<u32>>>,
}

impl Semaphore {
    pub(crate) fn new(initial: u32, max: u32) -> io::Result<Self> {
        let unlimited =
            Self::wrap(kernel::create_semaphore(initial, i32::MAX as u32)?, Origin::Unnamed);
        Ok(Self { max: Some(Arc::new(sync::Mutex::new(max))), ..unlimited })
    }

    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Semaphore.require(handle.as_handle())?;
        let origin = Kind::Semaphore.origin(handle.as_handle());
        Ok(Self::wrap(handle, origin))
    }

    pub(crate) fn named(handle: OwnedHandle) -> Self {
        Self::wrap(handle, Origin::Opened)
    }

    fn wrap(handle: OwnedHandle, origin: Origin) -> Self {
        Self { owned: OwnedObject::plain(handle, Effect::TakesCount, origin), max: None }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    pub(crate) fn release(&self, count: u32) -> io::Result<u32> {
        let handle = self.owned.handle();
        let max = self.max.as_deref().map(lock_if_alive).transpose()?;
        match &max {
            Some(max) if kernel::semaphore_count(handle)? + count > **max => {
                Err(os_error(ERROR_TOO_MANY_POSTS))
            }
            _ => kernel::release_semaphore(handle, count),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Mutex {
    pub(crate) owned: OwnedObject,
}

impl Mutex {
    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Mutex.require(handle.as_handle())?;
        Ok(Self { owned: OwnedObject::plain(handle, Effect::Acquires, Origin::Foreign) })
    }

    pub(crate) fn named(handle: OwnedHandle) -> Self {
        Self { owned: OwnedObject::plain(handle, Effect::Acquires, Origin::Opened) }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }
}
