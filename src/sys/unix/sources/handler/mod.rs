//! The signal handler.
//!
//! It may only use atomics and a few system calls. So it marks the signal and triggers one
//! notifier, which every wait for a latch watches. The first wait to wake delivers the signal to
//! all catchers.
//!
//! Other code can save our handler, and call or restore it at any later time. So ours has one
//! address for each disposition that it has replaced: see `hook`.

mod disposition;
mod hook;
mod visits;

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, OnceLock};

use libc::{SIG_IGN, c_int, siginfo_t};

use self::disposition::{Action, Disposition, WithInfo};
use self::hook::Hook;
use self::visits::Visits;
use super::Latch;
use crate::sys::contract::{Deliver, SignalHandler};
use crate::sys::sync::{Mutex, lock};
use crate::sys::unix::os::{Notifier, thread};
use crate::sys::unix::wait::counter::Counter;
use crate::sys::unix::wait::late_event::Trigger;
use crate::sys::{Signal, Wakeups};

macro_rules! handlers {
    ($($hook:literal)*) => { [$(handle::<$hook>),*] };
}

const HOOKS: usize = 32;

/// Our handler for each hook. It is a static, since a function can have more than one address.
static HANDLERS: [WithInfo; HOOKS] = handlers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

/// Never closed, since the handler may be running on any thread.
static NOTIFIER: OnceLock<(Arc<Notifier>, Deliver)> = OnceLock::new();

/// Held from clearing the notifier until the latches are raised. In between, a check would see
/// neither, and miss the signal.
static DELIVERING: Mutex<()> = Mutex::new(());

static STATES: [State; Signal::ALL.len()] = [const { State::new() }; Signal::ALL.len()];

/// What we know of one signal.
struct State {
    /// The process that has catchers for it, or 0. A forked child has none.
    process: AtomicI32,
    pending: AtomicBool,
    hooks: [OnceLock<Hook>; HOOKS],
    visits: Visits,
}

fn number_of(signal: Signal) -> c_int {
    match signal {
        Signal::Interrupt => libc::SIGINT,
        Signal::Quit => libc::SIGQUIT,
        Signal::Terminate => libc::SIGTERM,
        Signal::Hangup => libc::SIGHUP,
        Signal::Resize => libc::SIGWINCH,
        Signal::User1 => libc::SIGUSR1,
        Signal::User2 => libc::SIGUSR2,
    }
}

pub(crate) struct Handler;

impl SignalHandler for Handler {
    fn prepare(deliver: Deliver) -> io::Result<Latch> {
        thread::pin_module();
        if NOTIFIER.get().is_none() {
            let _ = NOTIFIER.set((Notifier::new()?, deliver)); // Another thread's will do as well.
        }
        Ok(Latch::with_trigger(Self))
    }

    fn is_ignored(signal: Signal) -> bool {
        Disposition::current(number_of(signal)).action().address == SIG_IGN
    }

    fn start(signal: Signal) -> io::Result<()> {
        let number = number_of(signal);
        let state = &STATES[signal as usize];
        state.process.store(process_id(), SeqCst);
        let mut current = Disposition::current(number);
        // It repeats if another thread has installed a handler meanwhile.
        while state.hook_of(current.action()).is_none() {
            current = state.hook_over(number, current)?.install(current)?;
        }
        Ok(())
    }

    fn stop(signal: Signal) {
        let state = &STATES[signal as usize];
        // A handler that was installed after ours stays.
        if let Some(hook) = state.hook_of(Disposition::current(number_of(signal)).action()) {
            hook.restore();
        }
        state.process.store(0, SeqCst);
    }

    fn restore_default(signal: Signal) {
        // A handler of ours that is running now can install itself again. It must catch no more.
        STATES[signal as usize].process.store(0, SeqCst);
        // If a sandbox forbids this, there is no other way.
        let _ = Disposition::default_action().install(number_of(signal));
    }

    fn deliver_pending() {
        let Some((notifier, deliver)) = NOTIFIER.get() else { return };
        let delivering = lock(&DELIVERING);
        let mut wakeups = Wakeups::default();
        notifier.clear();
        for signal in Signal::ALL {
            if STATES[signal as usize].pending.swap(false, SeqCst) {
                deliver(signal, &mut wakeups);
            }
        }
        drop(delivering);
        wakeups.run();
    }
}

/// The handler cannot raise a latch, so a wait for one watches the notifier, and delivers.
impl Trigger for Handler {
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        NOTIFIER.get().map(|(notifier, _)| notifier.as_fd())
    }

    fn is_raised(&self, counter: &Counter) -> bool {
        Self::deliver_pending();
        counter.is_signaled()
    }
}

impl State {
    const fn new() -> Self {
        Self {
            process: AtomicI32::new(0),
            pending: AtomicBool::new(false),
            hooks: [const { OnceLock::new() }; HOOKS],
            visits: Visits::new(),
        }
    }

    /// `None` unless `action` is one of our handlers.
    fn hook_of(&self, action: Action) -> Option<&Hook> {
        self.hooks.iter().map_while(OnceLock::get).find(|hook| hook.is_ours(action))
    }

    fn hook_over(&self, number: c_int, beneath: Disposition) -> io::Result<&Hook> {
        let hooks = self.hooks.iter().zip(HANDLERS);
        hooks
            .map(|(hook, ours)| hook.get_or_init(|| Hook::new(number, ours, beneath)))
            .find(|hook| hook.beneath == beneath.action())
            .ok_or_else(|| {
                io::Error::other(format!(
                    "cannot catch signal {number}: the limit is {HOOKS} different earlier handlers"
                ))
            })
    }
}

/// # Safety
///
/// The arguments are those that the kernel gives a signal handler.
unsafe extern "C" fn handle<const HOOK: usize>(
    number: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno_location;
    #[cfg(not(target_os = "linux"))]
    use libc::__error as errno_location;

    let signal = Signal::ALL.into_iter().find(|&signal| number_of(signal) == number);
    let Some(state) = signal.map(|signal| &STATES[signal as usize]) else { return };
    let Some(visit) = state.visits.enter(HOOK) else { return };
    // SAFETY: this thread's `errno` is always readable and writable.
    let errno = unsafe { *errno_location() };
    let is_caught: bool = state.process.load(SeqCst) == process_id();
    if let Some(hook) = state.hooks[HOOK].get().filter(|it| !is_caught || it.beneath.is_handler()) {
        // SAFETY: the caller's promise, and the hook is this signal's.
        unsafe { hook.forward(is_caught, info, context) };
    }
    // One delivery can pass through several hooks, and must count once.
    if let (true, Some((notifier, _))) = (is_caught && visit.is_first(), NOTIFIER.get()) {
        state.pending.store(true, SeqCst);
        notifier.notify();
    }
    // SAFETY: as for reading it.
    unsafe { *errno_location() = errno };
}

fn process_id() -> i32 {
    rustix::process::getpid().as_raw_nonzero().get()
}
