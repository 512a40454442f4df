//! A process's exit, as a descriptor that is readable from then on and reaps nothing.

use std::io;
use std::process::Child;

use rustix::io::Errno;
use rustix::process::Pid;

use super::child;
use crate::sys::contract::AsObject;
use crate::sys::error::no_such_process;
use crate::sys::unix::os;
use crate::sys::unix::wait::descriptor::Descriptor;
use crate::sys::unix::wait::object::{BorrowedObject, OwnedObject};

#[derive(Clone)]
pub(crate) struct Process {
    exit: OwnedObject,
    id: u32,
}

impl Process {
    pub(crate) fn from_child(child: &mut Child) -> io::Result<Self> {
        // A child keeps its id until it is reaped. So if it is still there after we have opened
        // the id, we opened the child.
        let opened = Self::open(child.id());
        match child.try_wait() {
            Ok(None) => opened,
            Err(error) if Errno::from_io_error(&error) != Some(Errno::CHILD) => Err(error),
            // It has exited. `ECHILD` means that it was reaped for us, as when SIGCHLD is ignored.
            Ok(Some(_)) | Err(_) => {
                Ok(Self { exit: OwnedObject::always_signaled(), id: child.id() })
            }
        }
    }

    pub(crate) fn open(id: u32) -> io::Result<Self> {
        let pid =
            i32::try_from(id).ok().and_then(Pid::from_raw).ok_or_else(|| no_such_process(id))?;
        let exit = match os::watch_exit(pid) {
            Ok(Some(fd)) => Ok(OwnedObject::readable(Descriptor::new(fd))),
            Ok(None) => Ok(OwnedObject::always_signaled()),
            Err(refusal) if refusal.kind() == io::ErrorKind::Unsupported => {
                child::watch_exit(pid, refusal).map(OwnedObject::LateEvent)
            }
            Err(error) => Err(error),
        };
        match exit {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => {
                Err(no_such_process(id))
            }
            exit => Ok(Self { exit: exit?, id }),
        }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.exit.as_object()
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }
}
