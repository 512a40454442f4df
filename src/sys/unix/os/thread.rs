//! Starting a background thread without disturbing the program's signals.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Once;

#[cfg(all(test, loom))]
pub(crate) use crate::sys::sync::{spawn, spawn as spawn_even_at_exit};

/// The thread blocks signals, so that it never gets one that the program blocks in order to read it
/// from a `signalfd` or `sigwait`. It has std's usual stack, since it may run wakers.
#[cfg(not(all(test, loom)))]
pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    pin_module();
    let mut before = MaybeUninit::uninit();
    // SAFETY: `before` is writable, and the first call fills it, since its arguments are valid.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &all_but_faults(), before.as_mut_ptr());
        let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(run);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        spawned.map(drop)
    }
}

/// Like `spawn`, but it works in an exit hook too. A hook runs after its thread's thread-locals have
/// been destroyed, and the std of Rust 1.85 then panics in `spawn`. So a bare thread makes that call.
#[cfg(not(all(test, loom)))]
pub(crate) fn spawn_even_at_exit(
    name: &str,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    type Job<'a> = &'a mut (dyn FnMut() + Send);
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: only the call below starts this, with a job that it leaves alone until the join.
        unsafe { (*job.cast::<Job<'_>>())() };
        null_mut()
    }

    let mut run = Some(run);
    let mut spawned = Ok(());
    let mut job: Job<'_> = &mut || spawned = run.take().map_or(Ok(()), |run| spawn(name, run));
    let mut bare = MaybeUninit::uninit();
    // SAFETY: `bare` is filled in if a thread is made, and that is joined while `job` lives.
    unsafe {
        match libc::pthread_create(bare.as_mut_ptr(), null_mut(), start, (&raw mut job).cast()) {
            0 => libc::pthread_join(bare.assume_init(), null_mut()),
            error => return Err(io::Error::from_raw_os_error(error)),
        };
    }
    spawned
}

/// Every signal but those that a faulting instruction raises. Blocking one of those turns a fault
/// into a silent death.
pub(crate) fn all_but_faults() -> libc::sigset_t {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    // SAFETY: all zeroes is a valid set, and it is writable.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        for fault in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut signals, fault);
        }
        signals
    }
}

/// Keeps a shared library that holds this crate loaded, since our thread and handler run its
/// code. In the main program both calls may fail, and nothing needs doing.
pub(crate) fn pin_module() {
    static PINNED: Once = Once::new();
    PINNED.call_once(|| {
        let mut module = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `module` if it succeeds, and `NOLOAD` runs no new code.
        unsafe {
            if libc::dladdr((&raw const PINNED).cast(), module.as_mut_ptr()) != 0 {
                let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
                libc::dlopen(module.assume_init().dli_fname, flags);
            }
        }
    });
}
