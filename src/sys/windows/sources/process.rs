use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::process::Child;

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;
use windows_sys::Win32::System::Threading::{
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
};

use crate::sys::Deadline;
use crate::sys::error::no_such_process;
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin, query_with_right};
use crate::sys::windows::kernel::error::error_code;
use crate::sys::windows::kernel::process::{self, id_of};
use crate::sys::windows::wait::blocking::wait;
use crate::sys::windows::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Process {
    pub(crate) owned: OwnedObject,
    id: u32,
}

impl Process {
    pub(crate) fn from_child(child: &mut Child) -> io::Result<Self> {
        Ok(Self::new(child.as_handle().try_clone_to_owned()?, child.id()))
    }

    pub(crate) fn open(id: u32) -> io::Result<Self> {
        let open = |rights: u32| process::open(id, rights);
        let opened = match open(PROCESS_SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                open(PROCESS_SYNCHRONIZE)
            }
            opened => opened,
        };
        match opened {
            Err(error) if error_code(&error) == ERROR_INVALID_PARAMETER => Err(no_such_process(id)),
            // The kernel ignores an id's two low bits, and so may have opened a neighbour.
            Ok(handle) if id_of(handle.as_handle()).is_ok_and(|found| found != id) => {
                Err(no_such_process(id))
            }
            opened => Ok(Self::new(opened?, id)),
        }
    }

    pub(crate) fn adopt(handle: OwnedHandle) -> io::Result<Self> {
        Kind::Process.require(handle.as_handle())?;
        let id = query_with_right(handle.as_handle(), PROCESS_QUERY_LIMITED_INFORMATION, id_of)?;
        Ok(Self { owned: OwnedObject::plain(handle, Effect::Nothing, Origin::Foreign), id })
    }

    fn new(handle: OwnedHandle, id: u32) -> Self {
        Self { owned: OwnedObject::plain(handle, Effect::Nothing, Origin::Opened), id }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    pub(crate) fn exit_code(&self) -> io::Result<Option<u32>> {
        // The code of a running process reads as 259, so only a wait can tell.
        if wait(&[self.object()], Deadline::Now)?.is_none() {
            return Ok(None);
        }
        let rights = PROCESS_QUERY_LIMITED_INFORMATION;
        query_with_right(self.owned.handle(), rights, process::exit_code).map(Some)
    }
}
