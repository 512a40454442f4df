//! A security descriptor, from its text.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::{io, mem};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::{
    SE_DACL_PRESENT, SE_SACL_PRESENT, SECURITY_ATTRIBUTES, SECURITY_DESCRIPTOR_RELATIVE,
};
use windows_sys::core::{BOOL, PCWSTR};

use super::error::check;
use super::library::{Function, system_function};
use crate::sys::error::invalid_input;

type Convert = unsafe extern "system" fn(PCWSTR, u32, *mut *mut c_void, *mut u32) -> BOOL;

const SDDL_REVISION_1: u32 = 1;

/// From `LocalAlloc`, and self-relative.
pub(crate) struct Security(*mut c_void);

// SAFETY: the descriptor is plain memory that is only ever read.
unsafe impl Send for Security {}
// SAFETY: the same.
unsafe impl Sync for Security {}

impl Security {
    pub(crate) fn from_sddl(sddl: &str) -> io::Result<Self> {
        // Windows accepts an empty text, and stops reading at a NUL. Either could admit more users
        // than was meant.
        if sddl.trim().is_empty() {
            return Err(invalid_input("an SDDL text must not be empty"));
        }
        if sddl.contains('\0') {
            return Err(invalid_input("an SDDL text must not hold a NUL"));
        }
        let name = c"ConvertStringSecurityDescriptorToSecurityDescriptorW";
        let convert = system_function("advapi32.dll", name)?;
        let text: Vec<u16> = sddl.encode_utf16().chain([0]).collect();
        let mut descriptor = null_mut();
        // SAFETY: that is its signature, the text ends with a NUL, and the size may be null.
        check(unsafe {
            let convert = mem::transmute::<Function, Convert>(convert);
            convert(text.as_ptr(), SDDL_REVISION_1, &mut descriptor, null_mut())
        })
        .map_err(|error| invalid_input(format!("\"{sddl}\" is not valid SDDL: {error}")))?;

        let security = Self(descriptor);
        // SAFETY: the call succeeded, so this is a self-relative descriptor.
        let parts = unsafe { (*descriptor.cast::<SECURITY_DESCRIPTOR_RELATIVE>()).Control };
        if parts & (SE_DACL_PRESENT | SE_SACL_PRESENT) == 0 {
            return Err(invalid_input(format!(
                "the SDDL text \"{sddl}\" does not say who is admitted: it has no \"D:\" part"
            )));
        }
        Ok(security)
    }

    /// They point into `self`.
    pub(crate) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let size = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: size, lpSecurityDescriptor: self.0, bInheritHandle: 0 }
    }
}

impl Drop for Security {
    fn drop(&mut self) {
        // SAFETY: it came from `LocalAlloc`, and nothing else frees it.
        unsafe { LocalFree(self.0) };
    }
}
