//! The kernel's wait for all of a list.

use std::io;

use windows_sys::Win32::Foundation::ERROR_ACCESS_DENIED;
use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;

use super::list::List;
use super::object::Target;
use crate::sys::Deadline;
use crate::sys::contract::TakeAll;
use crate::sys::windows::kernel::call::os_error;
use crate::sys::windows::kernel::classify::{Basics, Origin, is_same_object};
use crate::sys::windows::kernel::mode::Mode;

/// No two are one object: the kernel refuses such a pair, even through two different handles.
pub(crate) struct Together<'a>(Vec<Target<'a>>);

impl<'a> TakeAll<'a> for Together<'a> {
    fn new(targets: Vec<Target<'a>>) -> io::Result<Self> {
        // Our unnamed objects differ from each other, and one with a single handle differs from
        // everything. Only the rest have to be compared.
        let (mut unnamed, mut with_one_handle, mut with_several) =
            (Vec::new(), Vec::new(), Vec::new());
        for target in targets {
            if target.origin() == Origin::Unnamed {
                unnamed.push(target);
                continue;
            }
            let basics = Basics::of(target.handle)?;
            if basics.rights & SYNCHRONIZE == 0 {
                return Err(os_error(ERROR_ACCESS_DENIED));
            }
            if basics.handles == 1 { &mut with_one_handle } else { &mut with_several }.push(target);
        }
        let mut distinct = unnamed;
        for target in with_several {
            if !distinct.iter().any(|other| is_same_object(other.handle, target.handle)) {
                distinct.push(target);
            }
        }
        distinct.append(&mut with_one_handle);
        Ok(Self(distinct))
    }

    fn take_all(&self, deadline: Deadline) -> io::Result<Option<bool>> {
        // This leaves out a handle that is there twice.
        let mut list = List::new();
        self.0.iter().enumerate().for_each(|(index, target)| list.push(index, target.handle));
        if list.is_empty() {
            return Ok(Some(false));
        }
        Ok(list.wait(deadline, Mode::All)?.map(|winner| winner.abandoned))
    }
}
