//! Stepping between this program and Win32, by changing its import table. The calls still reach
//! the real kernel. Only for tests that run alone.

use std::ffi::CStr;
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::LibraryLoader::{
    DONT_RESOLVE_DLL_REFERENCES, GetModuleHandleW, LoadLibraryExW,
};
use windows_sys::Win32::System::Memory::{PAGE_READWRITE, VirtualProtect};

use crate::support::os::wide;

/// Puts a body in a Win32 function's place. In it, the last name given calls the real function.
macro_rules! intercept {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty, |$real:ident| $body:expr) => {{
        use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
        static REAL: AtomicUsize = AtomicUsize::new(0);
        type Function = extern "system" fn($($type),*) -> $result;
        extern "system" fn hook($($argument: $type),*) -> $result {
            let $real = unsafe { std::mem::transmute::<usize, Function>(REAL.load(SeqCst)) };
            $body
        }
        for slot in $crate::windows::imports::slots(stringify!($name)) {
            REAL.store(unsafe { *slot }, SeqCst);
            unsafe { *slot = hook as Function as usize };
        }
    }};
}
pub(crate) use intercept;

/// Where the import descriptors of a loaded module are, as offsets from its base.
unsafe fn descriptors(base: *const u8) -> impl Iterator<Item = usize> {
    const IMPORT_DIRECTORY: usize = if size_of::<usize>() == 8 { 0x90 } else { 0x80 };
    const DESCRIPTOR_SIZE: usize = 20;
    let field = move |offset: usize| unsafe { field(base, offset) };
    let all = (field(field(0x3C) + IMPORT_DIRECTORY)..).step_by(DESCRIPTOR_SIZE);
    all.take_while(move |&descriptor| field(descriptor + 12) != 0)
}

unsafe fn field(base: *const u8, offset: usize) -> usize {
    unsafe { base.add(offset).cast::<u32>().read_unaligned() as usize }
}

/// The names of the DLLs that a program imports, in lower case.
pub fn dlls_of(program: &Path) -> Vec<String> {
    unsafe {
        let module =
            LoadLibraryExW(wide(program).as_ptr(), null_mut(), DONT_RESOLVE_DLL_REFERENCES);
        assert!(!module.is_null());
        let base = module.cast::<u8>();
        let name = |descriptor| CStr::from_ptr(base.add(field(base, descriptor + 12)).cast());
        descriptors(base)
            .map(|descriptor| name(descriptor).to_string_lossy().to_lowercase())
            .collect()
    }
}

/// The writable places that hold the address of an imported function.
pub fn slots(function: &str) -> Vec<*mut usize> {
    let mut slots = Vec::new();
    unsafe {
        let base = GetModuleHandleW(null()).cast::<u8>();
        let field = |offset: usize| field(base, offset);
        for descriptor in descriptors(base) {
            let names = base.add(field(descriptor)).cast::<isize>();
            let addresses = base.add(field(descriptor + 16)).cast::<usize>();
            for (index, name) in (0..).map(|index| names.add(index).read_unaligned()).enumerate() {
                match name {
                    0 => break,
                    ..0 => {} // Imported by number.
                    _ if CStr::from_ptr(base.offset(name + 2).cast()).to_bytes()
                        == function.as_bytes() =>
                    {
                        slots.push(addresses.add(index));
                    }
                    _ => {}
                }
            }
        }
        for &slot in &slots {
            assert_ne!(VirtualProtect(slot.cast(), size_of::<usize>(), PAGE_READWRITE, &mut 0), 0);
        }
    }
    assert!(!slots.is_empty(), "{function} is not imported");
    slots
}
