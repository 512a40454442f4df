//! The signal handler.
//!
//! It may only use atomics and a few system calls. So it marks the signal and rings one doorbell,
//! which every wait for a latch watches. Whoever hears that delivers to all catchers.
//!
//! Other code can save our handler and call or restore it after the last catcher has gone, and a
//! forked child inherits it. In those cases it does what the earlier disposition would have done.

use std::ffi::c_void;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::{io, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, c_int, sigaction, sighandler_t, siginfo_t};

use super::seam::Doorbell;
use super::thread;
use crate::sys::contract::{Deliver, SignalHandler};
use crate::sys::sync::{Mutex, lock};
use crate::sys::{Signal, Wakeups};

/// In the order of `Signal::ALL`.
const NUMBERS: [c_int; 5] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGWINCH];

/// Never closed, since the handler may be running on any thread.
static DOORBELL: OnceLock<(Arc<Doorbell>, Deliver)> = OnceLock::new();

/// Held from answering the doorbell until delivering, so that no look falls in between.
static DELIVERING: Mutex<()> = Mutex::new(());

static STATES: [State; 5] = [const { State::new() }; 5];

/// What we know of one signal.
struct State {
    /// The id of the process that has catchers for it, or 0.
    caught_by: AtomicI32,
    pending: AtomicBool,
    /// The dispositions that ours has replaced and not restored, the latest last.
    replaced: Mutex<Vec<sigaction>>,
    /// The latest of those, where the handler can read it without a lock. It is in
    /// `earlier_with_info` if it has `SA_SIGINFO`, and else here. The other field is `SIG_DFL`.
    earlier_plain: AtomicUsize,
    earlier_with_info: AtomicUsize,
    /// The earlier handler is running, and may be one that calls ours.
    forwarding: AtomicBool,
}

type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

pub(crate) struct Handler;

impl SignalHandler for Handler {
    const INTERRUPTS: &[Signal] = &[Signal::Interrupt];

    fn prepare(deliver: Deliver) -> io::Result<()> {
        thread::pin_module();
        if DOORBELL.get().is_none() {
            let _ = DOORBELL.set((Doorbell::new()?, deliver)); // Another thread's will do as well.
        }
        Ok(())
    }

    fn is_ignored(signal: Signal) -> bool {
        match current_handler(NUMBERS[signal as usize]) {
            handler if handler == ours() => {
                STATES[signal as usize].earlier_plain.load(SeqCst) == SIG_IGN
            }
            handler => handler == SIG_IGN,
        }
    }

    fn start(signal: Signal) -> io::Result<()> {
        let (number, state) = (NUMBERS[signal as usize], &STATES[signal as usize]);
        let caught_before = state.caught_by.swap(process_id(), SeqCst);
        if current_handler(number) == ours() {
            return Ok(());
        }
        // SAFETY: all zeroes is a valid `sigaction`, with an empty mask.
        let mut action: sigaction = unsafe { mem::zeroed() };
        action.sa_sigaction = ours();
        // Runtimes with small stacks, such as Go's, need every handler to use the alternate one.
        action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO | libc::SA_ONSTACK;
        let earlier = swap_disposition(number, Some(&action))
            .inspect_err(|_| state.caught_by.store(caught_before, SeqCst))?;
        let mut replaced = lock(&state.replaced);
        replaced.push(earlier);
        state.publish(replaced.last());
        Ok(())
    }

    fn stop(signal: Signal) {
        let (number, state) = (NUMBERS[signal as usize], &STATES[signal as usize]);
        // A handler that was installed after ours stays.
        if current_handler(number) == ours() {
            let mut replaced = lock(&state.replaced);
            if let Some(earlier) = replaced.pop() {
                let _ = swap_disposition(number, Some(&earlier)); // The kernel gave it, so it is valid.
                state.publish(replaced.last());
            }
        }
        state.caught_by.store(0, SeqCst);
    }

    fn deliver_pending() {
        let Some((doorbell, deliver)) = DOORBELL.get() else { return };
        let (delivering, mut wakeups) = (lock(&DELIVERING), Wakeups::default());
        doorbell.clear();
        for (signal, state) in Signal::ALL.into_iter().zip(&STATES) {
            if state.pending.swap(false, SeqCst) {
                deliver(signal, &mut wakeups);
            }
        }
        drop(delivering);
        wakeups.run();
    }
}

/// Readable when `deliver_pending` has something to do.
pub(super) fn doorbell() -> Option<BorrowedFd<'static>> {
    DOORBELL.get().map(|(doorbell, _)| doorbell.as_fd())
}

impl State {
    const fn new() -> Self {
        Self {
            caught_by: AtomicI32::new(0),
            pending: AtomicBool::new(false),
            replaced: Mutex::new(Vec::new()),
            earlier_plain: AtomicUsize::new(SIG_DFL),
            earlier_with_info: AtomicUsize::new(SIG_DFL),
            forwarding: AtomicBool::new(false),
        }
    }

    fn publish(&self, earlier: Option<&sigaction>) {
        let handler = earlier.map_or(SIG_DFL, |earlier| earlier.sa_sigaction);
        let takes_info = earlier.is_some_and(|earlier| earlier.sa_flags & libc::SA_SIGINFO != 0);
        let (used, unused) = match takes_info && handler != SIG_IGN {
            true => (&self.earlier_with_info, &self.earlier_plain),
            false => (&self.earlier_plain, &self.earlier_with_info),
        };
        used.store(handler, SeqCst);
        unused.store(SIG_DFL, SeqCst);
    }

    /// Does what the disposition before ours would have done.
    fn forward(&self, number: c_int, info: *mut siginfo_t, context: *mut c_void) {
        let current = current_handler(number);
        match (self.earlier_with_info.load(SeqCst), self.earlier_plain.load(SeqCst)) {
            // A later handler has called ours, so the program does not want the default action.
            (SIG_DFL, SIG_DFL) if ![ours(), SIG_DFL].contains(&current) => {}
            (SIG_DFL, SIG_DFL) if number == libc::SIGWINCH => {}
            // SAFETY: both calls are async-signal-safe. The signal arrives when we return.
            (SIG_DFL, SIG_DFL) => unsafe {
                libc::signal(number, SIG_DFL);
                libc::raise(number);
            },
            (SIG_DFL, SIG_IGN) => {}
            // The earlier handler is the one that called us.
            (with_info, plain) if with_info == current || plain == current => {}
            _ if self.forwarding.swap(true, SeqCst) => {}
            (with_info, plain) => {
                // SAFETY: it was this signal's handler, and is called as its flags said.
                unsafe {
                    match with_info {
                        SIG_DFL => mem::transmute::<usize, extern "C" fn(c_int)>(plain)(number),
                        _ => mem::transmute::<usize, WithInfo>(with_info)(number, info, context),
                    }
                }
                self.forwarding.store(false, SeqCst);
            }
        }
    }
}

extern "C" fn handle(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(state) = NUMBERS.iter().position(|&known| known == number).map(|at| &STATES[at])
    else {
        return;
    };
    // SAFETY: this thread's `errno` is always readable and writable.
    let errno = unsafe { *errno_location() };
    match DOORBELL.get().filter(|_| state.caught_by.load(SeqCst) == process_id()) {
        Some((doorbell, _)) => {
            state.pending.store(true, SeqCst);
            doorbell.ring();
        }
        None => state.forward(number, info, context),
    }
    // SAFETY: the same.
    unsafe { *errno_location() = errno };
}

#[cfg(target_os = "linux")]
use libc::__errno_location as errno_location;
#[cfg(not(target_os = "linux"))]
use libc::__error as errno_location;

fn ours() -> sighandler_t {
    // Through a static, since a function can have more than one address.
    static HANDLER: WithInfo = handle;
    HANDLER as sighandler_t
}

fn process_id() -> i32 {
    rustix::process::getpid().as_raw_nonzero().get()
}

fn current_handler(number: c_int) -> sighandler_t {
    swap_disposition(number, None).map_or(SIG_DFL, |current| current.sa_sigaction)
}

/// Returns the disposition before. `None` changes nothing.
fn swap_disposition(number: c_int, new: Option<&sigaction>) -> io::Result<sigaction> {
    // SAFETY: all zeroes is a valid `sigaction`. The new one is ours, whose handler is
    // async-signal-safe and in a pinned module, or the one that the program had before.
    unsafe {
        let mut before = mem::zeroed();
        match sigaction(number, new.map_or(ptr::null(), ptr::from_ref), &mut before) {
            0 => Ok(before),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
