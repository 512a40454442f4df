//! The Win32 calls that waiting is built from, made safe. The loom tests put a model of the
//! kernel in this module's place.

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem};

use windows_sys::Win32::Foundation::{
    ERROR_GEN_FAILURE, HANDLE, WAIT_ABANDONED_0, WAIT_FAILED, WAIT_IO_COMPLETION, WAIT_TIMEOUT,
};
use windows_sys::Win32::System::Threading::{
    CreateEventW, CreateSemaphoreW, INFINITE, QueueUserAPC, ReleaseMutex, ReleaseSemaphore,
    ResetEvent, SetEvent, SetThreadPriority, SleepEx, THREAD_PRIORITY_ABOVE_NORMAL,
    WaitForMultipleObjectsEx,
};
use windows_sys::core::BOOL;

use super::call::{check, error_code, own};
use super::library::{Function, pin_module, system_function};
use super::mode::{Mode, Woken};
use crate::sys::{Deadline, Winner, error};

pub(crate) fn create_event(manual_reset: bool) -> io::Result<OwnedHandle> {
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateEventW(null(), manual_reset.into(), 0, null())) }
}

pub(crate) fn set_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { SetEvent(event.as_raw_handle()) })
}

pub(crate) fn reset_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { ResetEvent(event.as_raw_handle()) })
}

pub(crate) fn release_mutex(mutex: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the kernel checks the handle and its kind.
    check(unsafe { ReleaseMutex(mutex.as_raw_handle()) })
}

/// Both counts are at most `i32::MAX`.
pub(crate) fn create_semaphore(initial: u32, max: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the attributes and the name may be null, and the handle is new.
    unsafe { own(CreateSemaphoreW(null(), initial as i32, max as i32, null())) }
}

/// `count` is at most `i32::MAX`. Returns the count before.
pub(crate) fn release_semaphore(semaphore: BorrowedHandle<'_>, count: u32) -> io::Result<u32> {
    let mut before = 0;
    // SAFETY: the kernel checks the handle and its kind, and `before` is writable.
    check(unsafe { ReleaseSemaphore(semaphore.as_raw_handle(), count as i32, &mut before) })?;
    Ok(before as u32)
}

/// One wait for up to 64 different handles, which the caller keeps open until it returns. A
/// message counts as one more handle, behind the others.
pub(crate) fn wait(handles: &[usize], deadline: Deadline, mode: Mode) -> io::Result<Woken> {
    const QS_ALLINPUT: u32 = 0x1CFF;
    /// Also counts a message that was peeked at before.
    const MWMO_INPUTAVAILABLE: u32 = 4;

    let millis = deadline.next_sleep().map_or(INFINITE, millis_rounded_up);
    let (count, array) = (handles.len() as u32, handles.as_ptr().cast::<HANDLE>());
    let (all, alertable) = ((mode == Mode::All).into(), (mode == Mode::Alertable).into());
    // SAFETY: `array` holds `count` pointer-sized values, each of which the kernel checks.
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

/// A waker may poll any future, so reserve what a main thread has. A 32-bit process cannot spare
/// that much address space for the hundreds of threads of a big set.
const STACK_SIZE: usize = if cfg!(target_pointer_width = "64") { 1 << 20 } else { 192 << 10 };

/// A background thread. Dropping this detaches it.
pub(crate) struct Thread(OwnedHandle);

impl Thread {
    pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        if process_is_exiting() {
            return Err(error::exiting());
        }
        pin_module()?;
        let builder = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_SIZE);
        let thread = Self(builder.spawn(run)?.into());
        // Whoever cancels a wait has to wait for this thread, and an APC gives it no boost. At
        // normal priority that could take a whole time slice on busy cores.
        // SAFETY: the handle is a thread's. If this is refused, the thread works all the same.
        unsafe { SetThreadPriority(thread.0.as_raw_handle(), THREAD_PRIORITY_ABOVE_NORMAL) };
        Ok(thread)
    }

    /// Ends the thread's alertable wait, or its next one.
    pub(crate) fn interrupt(&self) {
        extern "system" fn do_nothing(_: usize) {}

        // SAFETY: the handle is a thread's, and the routine is in a pinned module.
        let queue = || unsafe { QueueUserAPC(Some(do_nothing), self.0.as_raw_handle(), 0) };
        while let Err(error) = check(queue() as BOOL) {
            if error_code(&error) == ERROR_GEN_FAILURE {
                return; // The thread has ended, so it has left its wait too.
            }
            // The kernel is short of memory, and nothing else can end that wait.
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl AsHandle for Thread {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

/// True once `ExitProcess` has killed the other threads, whatever locks they held. Destructors
/// of thread-locals and DLLs still run then, and must not wait for anything.
pub(crate) fn process_is_exiting() -> bool {
    windows_link::link!("ntdll.dll" "system" fn RtlDllShutdownInProgress() -> u8);
    // SAFETY: it only reads a flag.
    unsafe { RtlDllShutdownInProgress() != 0 }
}
