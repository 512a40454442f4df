//! Opening a process, and asking about it.

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};

use windows_sys::Win32::System::Threading::{GetExitCodeProcess, GetProcessId, OpenProcess};

use super::error::check;
use super::handle::own;

pub(crate) fn open(id: u32, rights: u32) -> io::Result<OwnedHandle> {
    // SAFETY: it takes no pointers, and the handle is new.
    unsafe { own(OpenProcess(rights, 0, id)) }
}

pub(crate) fn id_of(process: BorrowedHandle<'_>) -> io::Result<u32> {
    // SAFETY: the kernel checks the handle.
    match unsafe { GetProcessId(process.as_raw_handle()) } {
        0 => Err(io::Error::last_os_error()),
        id => Ok(id),
    }
}

pub(crate) fn exit_code(process: BorrowedHandle<'_>) -> io::Result<u32> {
    let mut code = 0;
    // SAFETY: the kernel checks the handle, and `code` is writable.
    check(unsafe { GetExitCodeProcess(process.as_raw_handle(), &mut code) }).map(|()| code)
}
