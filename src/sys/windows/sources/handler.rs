//! The console control handler.
//!
//! `SetConsoleCtrlHandler` blocks while any handler runs, and another library's may be waiting for
//! the very thread that drops a catcher. So ours is never removed: with no catcher for an event,
//! it passes the event on.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_SHUTDOWN_EVENT, ENABLE_WINDOW_INPUT,
    SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

use crate::sys::contract::{CatcherId, Deliver, SignalHandler};
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::call::check;
use crate::sys::windows::kernel::console;
use crate::sys::windows::kernel::library::pin_module;
use crate::sys::{Signal, Wakeups};

static DELIVER: OnceLock<Deliver> = OnceLock::new();

/// Two addresses for one handler. Adding one and then removing the other moves it to the front of
/// Windows' list, with no moment at which Ctrl-C would end the process.
static TWINS: [extern "system" fn(u32) -> BOOL; 2] = [handle::<0>, handle::<1>];

/// The twin that was added last.
static INSTALLED: Mutex<usize> = Mutex::new(0);

/// How many of our handlers are dealing with a close or a shutdown. One that is caught stays.
static ENDING: AtomicUsize = AtomicUsize::new(0);

/// We turned `ENABLE_WINDOW_INPUT` on, and so have to turn it off.
static OWNS_WINDOW_INPUT: AtomicBool = AtomicBool::new(false);

static HAS_SEEN_CTRL_C: AtomicBool = AtomicBool::new(false);

pub(crate) struct Handler;

impl SignalHandler for Handler {
    const INTERRUPTS: &[Signal] = &[Signal::Interrupt, Signal::Quit];

    /// Each time, since another library may have come in front, or a change of console may have
    /// emptied the list.
    fn prepare(deliver: Deliver) -> io::Result<()> {
        pin_module()?;
        DELIVER.get_or_init(|| deliver);
        if ENDING.load(SeqCst) > 0 {
            return Ok(());
        }
        let mut installed = lock_if_alive(&INSTALLED)?;
        let (old, new) = (*installed, 1 - *installed);
        // SAFETY: the handlers are in a pinned module. Removing one that is not there just fails.
        unsafe {
            check(SetConsoleCtrlHandler(Some(TWINS[new]), true.into()))?;
            if ENDING.load(SeqCst) == 0 {
                SetConsoleCtrlHandler(Some(TWINS[old]), false.into());
            }
        }
        *installed = new;
        Ok(())
    }

    /// Windows keeps an ignored Ctrl-C from every handler by itself.
    fn is_ignored(_: Signal) -> bool {
        false
    }

    fn start(signal: Signal, _: CatcherId) -> io::Result<()> {
        if signal == Signal::Resize && change_window_input(true) {
            OWNS_WINDOW_INPUT.store(true, SeqCst);
        }
        Ok(())
    }

    fn stop(signal: Signal, newest: Option<CatcherId>) {
        if signal == Signal::Resize && newest.is_none() && OWNS_WINDOW_INPUT.swap(false, SeqCst) {
            change_window_input(false);
        }
    }
}

/// False if nobody catches it.
pub(crate) fn deliver(signal: Signal) -> bool {
    let mut wakeups = Wakeups::default();
    let is_caught = DELIVER.get().is_some_and(|deliver| deliver(signal, &mut wakeups));
    wakeups.run();
    is_caught
}

/// Whether Ctrl-C has come since the last call. It discards a console's unfinished line.
pub(super) fn take_ctrl_c() -> bool {
    HAS_SEEN_CTRL_C.swap(false, SeqCst)
}

/// Runs on a new thread. Returning false passes the event on to the earlier handlers.
extern "system" fn handle<const TWIN: usize>(event: u32) -> BOOL {
    // Keeps the compiler and the linker from merging the twins.
    std::hint::black_box(TWIN);
    let ending = match event {
        CTRL_C_EVENT => {
            HAS_SEEN_CTRL_C.store(true, SeqCst);
            return deliver(Signal::Interrupt).into();
        }
        CTRL_BREAK_EVENT => return deliver(Signal::Quit).into(),
        CTRL_CLOSE_EVENT => Signal::Hangup,
        CTRL_SHUTDOWN_EVENT => Signal::Terminate,
        _ => return false.into(),
    };
    ENDING.fetch_add(1, SeqCst);
    if deliver(ending) {
        // Windows ends the process when this returns, so leave that to `main`.
        loop {
            std::thread::park();
        }
    }
    ENDING.fetch_sub(1, SeqCst);
    false.into()
}

/// True if that changed the console's mode. With no console there is nothing to resize.
fn change_window_input(on: bool) -> bool {
    let Ok(input) = console::open_console() else { return false };
    console::mode(input.as_handle()).is_ok_and(|mode| {
        (mode & ENABLE_WINDOW_INPUT != 0) != on
            && console::set_mode(input.as_handle(), mode ^ ENABLE_WINDOW_INPUT).is_ok()
    })
}
