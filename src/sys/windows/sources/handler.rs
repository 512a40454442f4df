//! The console control handler.
//!
//! `SetConsoleCtrlHandler` blocks while any handler runs, and another library's may be waiting for
//! the very thread that drops a catcher. So ours is never removed: with no catcher for an event,
//! it passes the event on.

use std::cell::Cell;
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_SHUTDOWN_EVENT, ENABLE_WINDOW_INPUT,
};
use windows_sys::core::BOOL;

use super::Latch;
use crate::sys::contract::{Deliver, SignalHandler};
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::Thread;
use crate::sys::windows::kernel::console::{self, ControlHandler};
use crate::sys::windows::wait::{BorrowedObject, wait};
use crate::sys::{Deadline, Signal, Wakeups};

static DELIVER: OnceLock<Deliver> = OnceLock::new();

/// Hands events to the catchers.
static CATCHING: Twins = Twins::new([handle::<0>, handle::<1>]);

/// Only takes note of Ctrl-C, for the line editor.
static NOTING: Twins = Twins::new([note::<0>, note::<1>]);

/// How long the line editor waits for `NOTING` to be moved. It takes that long only while another
/// library's handler is running.
const PATIENCE: Duration = Duration::from_millis(100);

/// How many of our handlers are dealing with a close or a shutdown. If a catcher gets the event,
/// the handler never returns, and stays counted.
static ENDING: AtomicUsize = AtomicUsize::new(0);

/// We turned `ENABLE_WINDOW_INPUT` on, and so have to turn it off.
static OWNS_WINDOW_INPUT: AtomicBool = AtomicBool::new(false);

static HAS_SEEN_CTRL_C: AtomicBool = AtomicBool::new(false);

/// Two addresses for one handler. Adding one and then removing the other moves it to the front of
/// Windows' list, with no moment at which it would miss an event.
struct Twins {
    handlers: [ControlHandler; 2],
    /// The one that was added last.
    installed: Mutex<usize>,
}

impl Twins {
    const fn new(handlers: [ControlHandler; 2]) -> Self {
        Self { handlers, installed: Mutex::new(0) }
    }

    fn move_to_front(&self) -> io::Result<()> {
        if ENDING.load(SeqCst) > 0 {
            return Ok(());
        }
        let mut installed = lock_if_alive(&self.installed)?;
        let (old, new) = (*installed, 1 - *installed);
        console::add_handler(self.handlers[new])?;
        if ENDING.load(SeqCst) == 0 {
            console::remove_handler(self.handlers[old]);
        }
        *installed = new;
        Ok(())
    }
}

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

/// Makes `take_ctrl_c` work whoever catches Ctrl-C, until another handler is added.
///
/// A thread makes the call, which blocks while any handler runs. That handler may be waiting for
/// our caller.
pub(super) fn listen_for_ctrl_c() {
    static IS_MOVING: AtomicBool = AtomicBool::new(false);
    if IS_MOVING.swap(true, SeqCst) {
        return;
    }
    // If a thread or the call is refused, the only harm is that Ctrl-C may not discard the line.
    let mover = Thread::spawn("waitany-ctrl-c", || {
        let _ = NOTING.move_to_front();
        IS_MOVING.store(false, SeqCst);
    });
    match mover {
        Ok(mover) => {
            let mover = BorrowedObject::foreign(mover.as_handle());
            let _ = wait(&[mover], Deadline::after(PATIENCE));
        }
        Err(_) => IS_MOVING.store(false, SeqCst),
    }
}

extern "system" fn note<const TWIN: usize>(event: u32) -> BOOL {
    std::hint::black_box(TWIN); // As in `handle`.
    if event == CTRL_C_EVENT {
        note_ctrl_c();
    }
    false.into()
}

/// One Ctrl-C can reach several of our handlers, with a slow one of another library in between. It
/// has a thread of its own, and must not discard a second line.
fn note_ctrl_c() {
    thread_local!(static IS_NOTED: Cell<bool> = const { Cell::new(false) });
    HAS_SEEN_CTRL_C.fetch_or(!IS_NOTED.replace(true), SeqCst);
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
