//! DLLs: the one that holds this crate, and those that it loads only on first use.

use std::ffi::CStr;
use std::io;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};

use super::error::check;

/// A function whose signature only its caller knows.
pub(crate) type Function = unsafe extern "system" fn() -> isize;

/// Loads one of Windows' own DLLs permanently, and finds a function in it.
///
/// Importing it would load the DLL into every program that uses this crate, and `user32` costs a
/// console program its logoff and shutdown events.
pub(crate) fn system_function(dll: &str, name: &CStr) -> io::Result<Function> {
    let dll: Vec<u16> = dll.encode_utf16().chain([0]).collect();
    // SAFETY: both names end with a NUL, and the DLL comes from the system's own folder.
    let function = unsafe {
        let module = LoadLibraryExW(dll.as_ptr(), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
        if module.is_null() { None } else { GetProcAddress(module, name.as_ptr().cast()) }
    };
    function.ok_or_else(io::Error::last_os_error)
}

/// Keeps a DLL that holds this crate loaded, since our threads and handlers run its code.
pub(crate) fn pin_module() -> io::Result<()> {
    static PINNED: AtomicBool = AtomicBool::new(false);
    if !PINNED.load(Ordering::Acquire) {
        let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
        // SAFETY: with FROM_ADDRESS the name is any address in the module, and is not read.
        check(unsafe { GetModuleHandleExW(flags, PINNED.as_ptr().cast(), &mut null_mut()) })?;
        PINNED.store(true, Ordering::Release);
    }
    Ok(())
}
