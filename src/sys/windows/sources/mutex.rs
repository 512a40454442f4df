use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;
use windows_sys::Win32::System::Threading::{CreateMutexExW, MUTEX_ALL_ACCESS, OpenMutexW};

use crate::sys::windows::kernel::classify::{Effect, Kind, Origin};
use crate::sys::windows::kernel::name::Name;
use crate::sys::windows::kernel::security::Security;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

/// Releasing a mutex needs no right of its own.
const RIGHTS: [u32; 1] = [SYNCHRONIZE];

#[derive(Clone)]
pub(crate) struct Mutex(OwnedObject);

impl Mutex {
    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Mutex.require(handle.as_handle())?;
        Ok(Self(OwnedObject::plain(handle, Effect::Acquires, Origin::Foreign)))
    }

    /// Also tells whether it was already there.
    pub(crate) fn create_named(
        name: &Name,
        security: Option<&Security>,
    ) -> io::Result<(Self, bool)> {
        // SAFETY: it is a `Create…ExW` call, and gets the pointers that it is given.
        let (handle, existed) = unsafe {
            name.create(security, MUTEX_ALL_ACCESS, &RIGHTS, |attributes, name, rights| {
                CreateMutexExW(attributes, name, 0, rights)
            })
        }?;
        Ok((Self(OwnedObject::plain(handle, Effect::Acquires, Origin::Opened)), existed))
    }

    pub(crate) fn open_named(name: &Name) -> io::Result<Self> {
        // SAFETY: it is an `Open…W` call.
        let handle = unsafe { name.open(&RIGHTS, OpenMutexW) }?;
        Ok(Self(OwnedObject::plain(handle, Effect::Acquires, Origin::Opened)))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.0.object()
    }
}
