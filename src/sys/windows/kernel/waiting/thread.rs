//! Background threads, from their start to the process's exit.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_GEN_FAILURE;
use windows_sys::Win32::System::Threading::{
    QueueUserAPC, SetThreadPriority, THREAD_PRIORITY_ABOVE_NORMAL,
};
use windows_sys::core::BOOL;

use crate::sys::error;
use crate::sys::windows::kernel::error::{check, error_code};
use crate::sys::windows::kernel::library::pin_module;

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
        // SAFETY: the handle is a thread's. If this fails, the thread still works.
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

/// Returns true once `ExitProcess` has killed the other threads, whatever locks they held.
/// Destructors of thread-locals and DLLs still run then, and must not wait for anything.
pub(crate) fn process_is_exiting() -> bool {
    windows_link::link!("ntdll.dll" "system" fn RtlDllShutdownInProgress() -> u8);
    // SAFETY: it only reads a flag.
    unsafe { RtlDllShutdownInProgress() != 0 }
}
