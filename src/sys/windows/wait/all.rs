//! The kernel's wait for all of a list.

use std::io;

use windows_sys::Win32::Foundation::ERROR_ACCESS_DENIED;
use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;

use super::list::List;
use super::object::BorrowedObject;
use crate::sys::Deadline;
use crate::sys::contract::TakeAll;
use crate::sys::windows::kernel::Mode;
use crate::sys::windows::kernel::classify::{Basics, Origin, is_same_object};
use crate::sys::windows::kernel::error::os_error;

/// No two are one object: the kernel rejects such a pair, even through two different handles.
pub(crate) struct WaitAll<'a>(Vec<BorrowedObject<'a>>);

impl<'a> TakeAll<'a> for WaitAll<'a> {
    fn new(objects: Vec<BorrowedObject<'a>>) -> io::Result<Self> {
        // Our unnamed objects differ from each other, and one with a single handle differs from
        // everything. Only the rest have to be compared.
        let mut unnamed = Vec::new();
        let mut with_one_handle = Vec::new();
        let mut with_several = Vec::new();
        for object in objects {
            if object.origin() == Origin::Unnamed {
                unnamed.push(object);
                continue;
            }
            let basics = Basics::of(object.handle)?;
            if basics.rights & SYNCHRONIZE == 0 {
                return Err(os_error(ERROR_ACCESS_DENIED));
            }
            if basics.handles == 1 { &mut with_one_handle } else { &mut with_several }.push(object);
        }
        let mut distinct = unnamed;
        for object in with_several {
            if !distinct.iter().any(|other| is_same_object(other.handle, object.handle)) {
                distinct.push(object);
            }
        }
        distinct.append(&mut with_one_handle);
        Ok(Self(distinct))
    }

    fn take_all(&self, deadline: Deadline) -> io::Result<Option<bool>> {
        // This leaves out a handle that is there twice.
        let mut list = List::new();
        for (index, object) in self.0.iter().enumerate() {
            list.push(index, object.handle);
        }
        if list.is_empty() {
            return Ok(Some(false));
        }
        Ok(list.wait(deadline, Mode::All)?.map(|winner| winner.abandoned))
    }
}
