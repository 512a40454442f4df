//! What the kernel does with a signal. All of this is async-signal-safe.

use std::ffi::c_void;
use std::{io, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, c_int, sigaction, sighandler_t, siginfo_t};

use crate::sys::unix::os::thread::all_but_faults;

pub(super) type WithInfo = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// A `sigaction` that is safe to install: the kernel returned it, or it has a handler of ours.
#[derive(Clone, Copy)]
pub(super) struct Disposition(sigaction);

/// The part of a disposition that it takes to carry it out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Action {
    pub(super) address: sighandler_t,
    pub(super) takes_info: bool,
    /// It has `SA_RESETHAND`, which macOS never reports.
    pub(super) is_for_one_delivery: bool,
}

impl Disposition {
    pub(super) fn current(number: c_int) -> Self {
        // If a sandbox denies this, it will deny `install` too, and that reports the error.
        swap(number, None).unwrap_or_else(|_| Self::default_action())
    }

    pub(super) fn default_action() -> Self {
        // SAFETY: all zeroes is `SIG_DFL`, with no flags and an empty mask.
        Self(unsafe { mem::zeroed() })
    }

    /// `handler` is async-signal-safe, and its module is pinned.
    pub(super) fn of_ours(handler: WithInfo) -> Self {
        let Self(mut ours) = Self::default_action();
        ours.sa_sigaction = handler as sighandler_t;
        // Runtimes with small stacks, such as Go's, need every handler to use the alternate one.
        ours.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO | libc::SA_ONSTACK;
        // That stack is too small for handlers to nest on it.
        ours.sa_mask = all_but_faults();
        Self(ours)
    }

    /// Takes over these flags from `other`.
    pub(super) fn with_flags_of(mut self, other: Self, flags: c_int) -> Self {
        self.0.sa_flags = self.0.sa_flags & !flags | other.0.sa_flags & flags;
        self
    }

    /// Puts `SIG_DFL` or `SIG_IGN` in place of its handler. Any other address changes nothing.
    pub(super) fn replaced_by(mut self, address: sighandler_t) -> Self {
        if [SIG_DFL, SIG_IGN].contains(&address) {
            self.0.sa_sigaction = address;
        }
        self
    }

    pub(super) fn action(&self) -> Action {
        let address = self.0.sa_sigaction;
        let has = |flag: c_int| self.0.sa_flags & flag != 0;
        let is_for_one_delivery = has(libc::SA_RESETHAND) && address != SIG_IGN;
        Action { address, takes_info: has(libc::SA_SIGINFO), is_for_one_delivery }
    }

    /// Returns the one that it has replaced.
    pub(super) fn install(&self, number: c_int) -> io::Result<Self> {
        swap(number, Some(&self.0))
    }
}

impl Action {
    pub(super) fn is_handler(self) -> bool {
        ![SIG_DFL, SIG_IGN].contains(&self.address)
    }

    /// # Safety
    ///
    /// It is an action that the kernel had for this signal, `SIG_DFL` or `SIG_IGN`. The arguments are
    /// those of the signal's handler, which is running.
    pub(super) unsafe fn run(self, number: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the caller's promise. A handler is called as its flags said.
        unsafe {
            match self.address {
                SIG_IGN => {}
                // Its default is to be ignored, and our handler can stay.
                SIG_DFL if number == libc::SIGWINCH => {}
                // The signal arrives when our handler returns.
                SIG_DFL => {
                    libc::signal(number, SIG_DFL);
                    libc::raise(number);
                }
                handler if self.takes_info => {
                    mem::transmute::<sighandler_t, WithInfo>(handler)(number, info, context);
                }
                handler => mem::transmute::<sighandler_t, extern "C" fn(c_int)>(handler)(number),
            }
        }
    }
}

fn swap(number: c_int, new: Option<&sigaction>) -> io::Result<Disposition> {
    let mut before = Disposition::default_action();
    // SAFETY: `before` is writable, and `new` is null or comes from a `Disposition`.
    match unsafe { sigaction(number, new.map_or(ptr::null(), ptr::from_ref), &mut before.0) } {
        0 => Ok(before),
        _ => Err(io::Error::last_os_error()),
    }
}
