//! The hook that runs when `main` returns.
//!
//! Not every C runtime runs a hook that another hook has registered. So ours is registered when the
//! module is loaded, and does nothing until it is given a function.

use std::io;
use std::sync::OnceLock;

use crate::sys::atexit;

static HOOK: OnceLock<extern "C" fn()> = OnceLock::new();

#[used]
// SAFETY: the C runtime calls each pointer in this section at start-up, with no arguments.
#[unsafe(link_section = ".CRT$XCU")]
static AT_START: extern "C" fn() = register;

extern "C" fn register() {
    // C guarantees room for the first 32 hooks.
    atexit(run);
}

extern "C" fn run() {
    if let Some(hook) = HOOK.get() {
        hook();
    }
}

pub(crate) fn at_exit(hook: extern "C" fn()) -> io::Result<()> {
    HOOK.get_or_init(|| hook);
    Ok(())
}
