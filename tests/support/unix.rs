use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command};

pub const NULL_DEVICE: &str = "/dev/null";

pub fn handle_count() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

pub fn thread_count() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

/// Lets a process and its children be interrupted without that reaching the test run.
pub fn private_console(_: &mut Command) {}

pub fn interrupt_self() {
    assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
}

/// Starts a child that can be interrupted, and whose output is to be read.
pub fn spawn_interruptible(command: &mut Command) -> Child {
    use std::os::unix::process::CommandExt;
    // A shell starts a background job with SIGINT ignored.
    let restore = || {
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    unsafe { command.pre_exec(restore) }.spawn().unwrap()
}

pub fn interrupt(child: &Child) {
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
}

/// Loads a library, calls a function of it and unloads it. True if it is still in memory.
pub fn call_and_unload(library: &Path, function: &std::ffi::CStr) -> bool {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap();
    unsafe {
        let module = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!module.is_null());
        let function: Option<extern "C" fn()> =
            std::mem::transmute(libc::dlsym(module, function.as_ptr()));
        function.unwrap()();
        assert_eq!(libc::dlclose(module), 0);
        !libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD).is_null()
    }
}
