//! The caller has checked that every count is at most `i32::MAX`.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use crate::sys::windows::kernel;
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin};
use crate::sys::windows::kernel::name::Name;
use crate::sys::windows::kernel::security::Security;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Semaphore(OwnedObject);

impl Semaphore {
    pub(crate) fn new(initial: u32, max: u32) -> io::Result<Self> {
        Ok(Self::wrap(kernel::create_semaphore(initial, max)?, Origin::Unnamed))
    }

    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Semaphore.require(handle.as_handle())?;
        let origin = Kind::Semaphore.origin(handle.as_handle());
        Ok(Self::wrap(handle, origin))
    }

    /// Also tells whether it was already there.
    pub(crate) fn create_named(
        name: &Name,
        security: Option<&Security>,
        initial: u32,
        max: u32,
    ) -> io::Result<(Self, bool)> {
        let (handle, existed) = name.create_semaphore(security, initial, max)?;
        Ok((Self::wrap(handle, Origin::Opened), existed))
    }

    pub(crate) fn open_named(name: &Name) -> io::Result<Self> {
        Ok(Self::wrap(name.open_semaphore()?, Origin::Opened))
    }

    fn wrap(handle: OwnedHandle, origin: Origin) -> Self {
        Self(OwnedObject::plain(handle, Effect::TakesCount, origin))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.0.object()
    }

    pub(crate) fn release(&self, count: u32) -> io::Result<u32> {
        kernel::release_semaphore(self.0.handle(), count)
    }
}
