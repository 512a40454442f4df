//! Noticing Ctrl-C without catching it, so that the line editor can discard its line. Ctrl-Break
//! counts as Ctrl-C here.

use std::cell::Cell;
use std::os::windows::io::AsHandle;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT};
use windows_sys::core::BOOL;

use crate::sys::Deadline;
use crate::sys::windows::kernel::Thread;
use crate::sys::windows::kernel::console::Twins;
use crate::sys::windows::wait::{BorrowedObject, wait};

static NOTING: Twins = Twins::new([note::<0>, note::<1>]);

/// How long the line editor waits for `NOTING` to be moved. It takes that long only while another
/// library's handler is running.
const PATIENCE: Duration = Duration::from_millis(100);

static HAS_SEEN_CTRL_C: AtomicBool = AtomicBool::new(false);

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
    // If the thread or the call fails, the only harm is that Ctrl-C may not discard the line.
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
    std::hint::black_box(TWIN); // Keeps the twins from being merged.
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        note_ctrl_c();
    }
    false.into()
}

/// One Ctrl-C can reach several of our handlers, with a slow one of another library in between. It
/// has a thread of its own, and must not discard a second line.
pub(super) fn note_ctrl_c() {
    thread_local!(static IS_NOTED: Cell<bool> = const { Cell::new(false) });
    HAS_SEEN_CTRL_C.fetch_or(!IS_NOTED.replace(true), SeqCst);
}
