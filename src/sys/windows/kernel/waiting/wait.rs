//! One wait in the kernel.

use std::os::windows::io::BorrowedHandle;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem};

use windows_sys::Win32::Foundation::{
    HANDLE, WAIT_ABANDONED_0, WAIT_FAILED, WAIT_IO_COMPLETION, WAIT_TIMEOUT,
};
use windows_sys::Win32::System::Threading::{INFINITE, SleepEx, WaitForMultipleObjectsEx};

use crate::sys::windows::kernel::library::{Function, system_function};
use crate::sys::windows::kernel::{Mode, Woken};
use crate::sys::{Deadline, Winner};

/// One wait for up to 64 different handles. A message counts as one more, behind the others.
pub(crate) fn wait(
    handles: &[BorrowedHandle<'_>],
    deadline: Deadline,
    mode: Mode,
) -> io::Result<Woken> {
    const QS_ALLINPUT: u32 = 0x1CFF;
    /// Also counts a message that was peeked at before.
    const MWMO_INPUTAVAILABLE: u32 = 4;

    let millis = deadline.next_sleep().map_or(INFINITE, millis_rounded_up);
    let count = handles.len() as u32;
    let array = handles.as_ptr().cast::<HANDLE>();
    let all = (mode == Mode::All).into();
    let alertable = (mode == Mode::Alertable).into();
    // SAFETY: a `BorrowedHandle` is a `HANDLE`, and all `count` stay open during the call.
    let result = unsafe {
        match mode {
            Mode::OrMessage => {
                message_wait()?(count, array, millis, QS_ALLINPUT, MWMO_INPUTAVAILABLE)
            }
            _ if count > 0 => WaitForMultipleObjectsEx(count, array, all, millis, alertable),
            _ if SleepEx(millis, alertable) == 0 => WAIT_TIMEOUT,
            _ => WAIT_IO_COMPLETION,
        }
    };
    match result {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        WAIT_TIMEOUT => Ok(Woken::TimedOut),
        WAIT_IO_COMPLETION => Ok(Woken::Interrupted),
        index @ ..WAIT_ABANDONED_0 => Ok(Woken::Object(Winner::at(index as usize))),
        abandoned => {
            let index = (abandoned - WAIT_ABANDONED_0) as usize;
            Ok(Woken::Object(Winner { index, abandoned: true }))
        }
    }
}

type MessageWait = unsafe extern "system" fn(u32, *const HANDLE, u32, u32, u32) -> u32;

fn message_wait() -> io::Result<MessageWait> {
    static FOUND: OnceLock<Function> = OnceLock::new();
    let load = || system_function("user32.dll", c"MsgWaitForMultipleObjectsEx");
    let function = FOUND.get().copied().map_or_else(load, Ok)?;
    // SAFETY: that is its signature.
    Ok(unsafe { mem::transmute::<Function, MessageWait>(*FOUND.get_or_init(|| function)) })
}

fn millis_rounded_up(sleep: Duration) -> u32 {
    sleep.as_secs() as u32 * 1000 + sleep.subsec_nanos().div_ceil(1_000_000)
}
