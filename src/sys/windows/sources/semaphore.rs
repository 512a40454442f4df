//! The caller has checked that every count is at most `i32::MAX`.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;
use windows_sys::Win32::System::Threading::{
    CreateSemaphoreExW, OpenSemaphoreW, SEMAPHORE_ALL_ACCESS, SEMAPHORE_MODIFY_STATE,
};

use crate::sys::windows::kernel;
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin};
use crate::sys::windows::kernel::name::Name;
use crate::sys::windows::kernel::security::Security;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

/// What a named semaphore is opened with: the first that its security allows.
const RIGHTS: [u32; 2] = [SYNCHRONIZE | SEMAPHORE_MODIFY_STATE, SYNCHRONIZE];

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
        // SAFETY: it is a `Create…ExW` call, and gets the pointers that it is given.
        let (handle, existed) = unsafe {
            name.create(security, SEMAPHORE_ALL_ACCESS, &RIGHTS, |attributes, name, rights| {
                CreateSemaphoreExW(attributes, initial as i32, max as i32, name, 0, rights)
            })
        }?;
        Ok((Self::wrap(handle, Origin::Opened), existed))
    }

    pub(crate) fn open_named(name: &Name) -> io::Result<Self> {
        // SAFETY: it is an `Open…W` call.
        Ok(Self::wrap(unsafe { name.open(&RIGHTS, OpenSemaphoreW) }?, Origin::Opened))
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
