//! The processor time that this process has used.

use std::time::Duration;

#[cfg(unix)]
pub fn time_used() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().unwrap()
}

#[cfg(windows)]
pub fn time_used() -> Duration {
    use windows_sys::Win32::Foundation::FILETIME;
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};

    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    let process = unsafe { GetCurrentProcess() };
    assert_ne!(
        unsafe { GetProcessTimes(process, &mut start, &mut end, &mut kernel, &mut user) },
        0
    );
    Duration::from_nanos(100 * (u64::from(kernel.dwLowDateTime) + u64::from(user.dwLowDateTime)))
}
