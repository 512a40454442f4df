use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use crate::sys::windows::kernel::classify::{Effect, Kind, Origin};
use crate::sys::windows::kernel::name::Name;
use crate::sys::windows::kernel::security::Security;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Mutex {
    pub(crate) owned: OwnedObject,
}

impl Mutex {
    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Mutex.require(handle.as_handle())?;
        Ok(Self { owned: OwnedObject::plain(handle, Effect::Acquires, Origin::Foreign) })
    }

    /// Also tells whether it was already there.
    pub(crate) fn create_named(
        name: &Name,
        security: Option<&Security>,
    ) -> io::Result<(Self, bool)> {
        let (handle, existed) = name.create_mutex(security)?;
        Ok((Self { owned: OwnedObject::plain(handle, Effect::Acquires, Origin::Opened) }, existed))
    }

    pub(crate) fn open_named(name: &Name) -> io::Result<Self> {
        let handle = name.open_mutex()?;
        Ok(Self { owned: OwnedObject::plain(handle, Effect::Acquires, Origin::Opened) })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }
}
