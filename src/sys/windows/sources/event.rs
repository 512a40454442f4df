use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};

use crate::sys::windows::kernel;
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin, event_effect};
use crate::sys::windows::kernel::name::Name;
use crate::sys::windows::kernel::security::Security;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) owned: OwnedObject,
}

impl Event {
    pub(crate) fn manual_reset() -> io::Result<Self> {
        Ok(Self {
            owned: OwnedObject::plain(
                kernel::create_event(true)?,
                Effect::Nothing,
                Origin::Unnamed,
            ),
        })
    }

    /// A manual-reset one that starts out set.
    pub(crate) fn signaled() -> io::Result<Self> {
        let event = Self::manual_reset()?;
        event.set().map(|()| event)
    }

    pub(crate) fn auto_reset() -> io::Result<Self> {
        Ok(Self {
            owned: OwnedObject::plain(
                kernel::create_event(false)?,
                Effect::ResetsEvent,
                Origin::Unnamed,
            ),
        })
    }

    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Event.require(handle.as_handle())?;
        let origin = Kind::Event.origin(handle.as_handle());
        Ok(Self::of_any_mode(handle, origin))
    }

    /// Also tells whether it was already there, in which case it keeps its own mode.
    pub(crate) fn create_named(
        name: &Name,
        security: Option<&Security>,
        manual_reset: bool,
    ) -> io::Result<(Self, bool)> {
        let (handle, existed) = name.create_event(security, manual_reset)?;
        Ok((Self::of_any_mode(handle, Origin::Opened), existed))
    }

    pub(crate) fn open_named(name: &Name) -> io::Result<Self> {
        Ok(Self::of_any_mode(name.open_event()?, Origin::Opened))
    }

    fn of_any_mode(handle: OwnedHandle, origin: Origin) -> Self {
        let effect = event_effect(handle.as_handle());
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
