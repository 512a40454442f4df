//! The console control handler that catches signals.
//!
//! `SetConsoleCtrlHandler` blocks while any handler runs, and another library's may be waiting for
//! the very thread that drops a catcher. So ours is never removed: with no catcher for an event,
//! it passes the event on.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_SHUTDOWN_EVENT, ENABLE_WINDOW_INPUT,
};
use windows_sys::core::BOOL;

use super::Latch;
use super::ctrl_c::note_ctrl_c;
use crate::sys::contract::{Deliver, SignalHandler};
use crate::sys::windows::kernel::console::{self, ENDING, Twins};
use crate::sys::{Signal, Wakeups};

static DELIVER: OnceLock<Deliver> = OnceLock::new();

/// Delivers events to the catchers.
static CATCHING: Twins = Twins::new([handle::<0>, handle::<1>]);

/// We turned `ENABLE_WINDOW_INPUT` on, and so have to turn it off.
static OWNS_WINDOW_INPUT: AtomicBool = AtomicBool::new(false);

pub(crate) struct Handler;

impl SignalHandler for Handler {
    /// Adds our handler anew each time, since another library's may have come in front, or a change
    /// of console may have emptied the list.
    fn prepare(deliver: Deliver) -> io::Result<Latch> {
        DELIVER.get_or_init(|| deliver);
        CATCHING.move_to_front()?;
        Latch::create(false)
    }

    /// Windows keeps an ignored Ctrl-C from every handler by itself.
    fn is_ignored(_: Signal) -> bool {
        false
    }

    fn start(signal: Signal) -> io::Result<()> {
        if signal == Signal::Resize && change_window_input(true) {
            OWNS_WINDOW_INPUT.store(true, SeqCst);
        }
        Ok(())
    }

    fn stop(signal: Signal) {
        if signal == Signal::Resize && OWNS_WINDOW_INPUT.swap(false, SeqCst) {
            change_window_input(false);
        }
    }
}

/// Returns false if nobody catches it.
pub(crate) fn deliver(signal: Signal) -> bool {
    let mut wakeups = Wakeups::default();
    let is_caught = DELIVER.get().is_some_and(|deliver| deliver(signal, &mut wakeups));
    wakeups.run();
    is_caught
}

/// Runs on a new thread. Returning false passes the event on to the earlier handlers.
extern "system" fn handle<const TWIN: usize>(event: u32) -> BOOL {
    // Keeps the compiler and the linker from merging the twins.
    std::hint::black_box(TWIN);
    let ending = match event {
        CTRL_C_EVENT => {
            note_ctrl_c();
            return deliver(Signal::Interrupt).into();
        }
        CTRL_BREAK_EVENT => {
            note_ctrl_c();
            return deliver(Signal::Quit).into();
        }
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

/// Returns true if that changed the console's mode. With no console there is nothing to resize.
fn change_window_input(on: bool) -> bool {
    let Ok(input) = console::open_console() else { return false };
    console::mode(input.as_handle()).is_ok_and(|mode| {
        (mode & ENABLE_WINDOW_INPUT != 0) != on
            && console::set_mode(input.as_handle(), mode ^ ENABLE_WINDOW_INPUT).is_ok()
    })
}
