//! The hook that runs when the program exits.

use std::ffi::c_int;
use std::io;
use std::sync::OnceLock;

// SAFETY: that is its signature in every C runtime, which also deals with an unloaded hook.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

static HOOK: OnceLock<extern "C" fn()> = OnceLock::new();

/// Has the C runtime call `hook` at the exit, once or twice. It works from another exit hook too.
/// There can be only one hook.
pub(crate) fn at_exit(hook: extern "C" fn()) -> io::Result<()> {
    HOOK.get_or_init(|| hook);
    // On Windows `atexit` would block, with our caller's locks held, while another thread exits.
    if cfg!(windows) || atexit(run) == 0 {
        return Ok(());
    }
    Err(io::ErrorKind::OutOfMemory.into())
}

extern "C" fn run() {
    if let Some(hook) = HOOK.get() {
        hook();
    }
}

/// The C runtimes of FreeBSD and Wine never run a hook that another hook has registered. So there
/// ours is registered when the module is loaded.
#[cfg(any(windows, target_os = "freebsd"))]
#[used]
// SAFETY: the C runtime calls each pointer in this section at start-up. In the C calling convention
// a function may ignore its arguments.
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(unix, unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = {
    extern "C" fn register() {
        // C guarantees room for the first 32 hooks.
        atexit(run);
    }
    register
};
