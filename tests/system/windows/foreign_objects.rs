//! Kernel objects that the crate did not make.

use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{DuplicateHandle, GetHandleInformation, HANDLE};
use windows_sys::Win32::System::Threading::*;

pub use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;

#[track_caller]
pub fn own(handle: HANDLE) -> OwnedHandle {
    assert!(handle as isize > 0, "{}", std::io::Error::last_os_error());
    unsafe { OwnedHandle::from_raw_handle(handle) }
}

pub fn event(manual_reset: bool) -> OwnedHandle {
    own(unsafe { CreateEventW(null(), manual_reset.into(), 0, null()) })
}

pub fn semaphore(initial: i32) -> OwnedHandle {
    own(unsafe { CreateSemaphoreW(null(), initial, 99, null()) })
}

pub fn release(semaphore: &OwnedHandle) {
    assert_ne!(unsafe { ReleaseSemaphore(semaphore.as_raw_handle(), 1, null_mut()) }, 0);
}

pub fn mutex() -> OwnedHandle {
    own(unsafe { CreateMutexW(null(), 0, null()) })
}

/// One that a wait resets.
pub fn timer() -> OwnedHandle {
    own(unsafe { CreateWaitableTimerW(null(), 0, null()) })
}

pub fn fire(timer: &OwnedHandle) {
    assert_ne!(unsafe { SetWaitableTimer(timer.as_raw_handle(), &-1, 0, None, null(), 0) }, 0);
}

pub fn with_rights(object: impl AsHandle, rights: u32) -> OwnedHandle {
    let mut copy = null_mut();
    let handle = object.as_handle().as_raw_handle();
    unsafe {
        DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &mut copy, rights, 0, 0)
    };
    own(copy)
}

/// Takes the object's signal, without the crate's help.
pub fn take(object: impl AsHandle) -> bool {
    unsafe { WaitForSingleObject(object.as_handle().as_raw_handle(), 0) == 0 }
}

/// `None` if the handle is not open.
pub fn flags(handle: HANDLE) -> Option<u32> {
    let mut flags = 0;
    (unsafe { GetHandleInformation(handle, &mut flags) } != 0).then_some(flags)
}

/// What a handle may do.
pub fn rights(object: impl AsHandle) -> u32 {
    use windows_sys::Wdk::Foundation::NtQueryObject;
    let mut basics = [0_u32; 14];
    let handle = object.as_handle().as_raw_handle();
    assert_eq!(unsafe { NtQueryObject(handle, 0, basics.as_mut_ptr().cast(), 56, null_mut()) }, 0);
    basics[1]
}
