//! One poll of one socket, through the driver that Winsock's own `select` uses.

use std::os::windows::io::{AsRawHandle, BorrowedHandle, BorrowedSocket, OwnedHandle};
use std::ptr::{NonNull, null};
use std::sync::{Arc, Weak};
use std::{array, io};

use windows_sys::Wdk::Storage::FileSystem::NtCancelIoFileEx;
use windows_sys::Wdk::System::IO::NtDeviceIoControlFile;
use windows_sys::Win32::Foundation::{NTSTATUS, STATUS_PENDING};
use windows_sys::Win32::Networking::WinSock::SOCKET;
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::error::check_status;
use crate::sys::windows::kernel::overlapped::{await_end, has_ended};
use crate::sys::windows::kernel::socket::{base_of, open_driver};
use crate::sys::windows::wait::pool::KeepAlive;

const IOCTL_AFD_POLL: u32 = 0x0001_2024;

const RECEIVE: u32 = 0x001;
const SEND: u32 = 0x004;
const DISCONNECT: u32 = 0x008;
const ABORT: u32 = 0x010;
const LOCAL_CLOSE: u32 = 0x020;
const ACCEPT: u32 = 0x080;
const CONNECT_FAIL: u32 = 0x100;
const FAILED: u32 = ABORT | LOCAL_CLOSE | CONNECT_FAIL;

/// What makes a socket ready, for each direction.
const CONDITIONS: [u32; 2] = [RECEIVE | ACCEPT | DISCONNECT | FAILED, SEND | FAILED];

/// Cancelling gets slower with each poll that is pending on one handle to the driver.
const SOCKETS_PER_DRIVER_HANDLE: usize = 500;

/// What it takes to poll one socket, which the caller keeps open.
pub(super) struct Afd {
    driver: Arc<OwnedHandle>,
    base_socket: SOCKET,
}

#[repr(C)]
struct Request {
    status: IO_STATUS_BLOCK,
    info: PollInfo,
    _thread: KeepAlive,
}

/// `AFD_POLL_INFO`, for one socket.
#[repr(C)]
struct PollInfo {
    timeout: i64,
    count: u32,
    exclusive: u32,
    socket: SOCKET,
    conditions: u32,
    status: NTSTATUS,
}

/// A poll that may be under way. Windows cancels it if the thread that started it ends, which
/// sets its event like any other end. Dropping this leaks its memory rather than freeing it.
pub(super) struct PendingPoll(NonNull<Request>);

// SAFETY: only the kernel touches the allocation, and any thread may cancel the poll.
unsafe impl Send for PendingPoll {}

pub(super) enum Started {
    /// It has ended and set its event. These directions are ready.
    Ended([bool; 2]),
    Pending(PendingPoll),
}

impl Afd {
    pub(super) fn new(socket: BorrowedSocket<'_>) -> io::Result<Self> {
        static NEWEST: Mutex<Weak<OwnedHandle>> = Mutex::new(Weak::new());

        let base_socket = base_of(socket)?;
        let mut newest = lock_if_alive(&NEWEST)?;
        let has_room = newest.strong_count() < SOCKETS_PER_DRIVER_HANDLE;
        let driver = match newest.upgrade().filter(|_| has_room) {
            Some(driver) => driver,
            None => Arc::new(open_driver()?),
        };
        *newest = Arc::downgrade(&driver);
        Ok(Self { driver, base_socket })
    }

    /// Which of the wanted directions are ready now. It leaves `event` set.
    pub(super) fn check_now(
        &self,
        wanted: [bool; 2],
        event: BorrowedHandle<'_>,
    ) -> io::Result<[bool; 2]> {
        match self.start_with_timeout(wanted, event, 0)? {
            Started::Ended(ready) => Ok(ready),
            // SAFETY: it was reported pending, and is freed once it has ended.
            Started::Pending(poll) => unsafe {
                await_end(poll.0.as_ptr().cast(), event);
                Ok(poll.finish())
            },
        }
    }

    /// Resets `event`, which is set once one of the wanted directions is ready.
    pub(super) fn start(
        &self,
        wanted: [bool; 2],
        event: BorrowedHandle<'_>,
    ) -> io::Result<Started> {
        self.start_with_timeout(wanted, event, i64::MAX)
    }

    fn start_with_timeout(
        &self,
        wanted: [bool; 2],
        event: BorrowedHandle<'_>,
        timeout: i64,
    ) -> io::Result<Started> {
        let conditions = (0..2).filter(|&at| wanted[at]).fold(0, |all, at| all | CONDITIONS[at]);
        let socket = self.base_socket;
        let info = PollInfo { timeout, count: 1, exclusive: 0, socket, conditions, status: 0 };
        let mut status = IO_STATUS_BLOCK::default();
        let _thread = KeepAlive::this_thread();
        status.Anonymous.Status = STATUS_PENDING;
        let poll = PendingPoll(Box::leak(Box::new(Request { status, info, _thread })).into());
        let request = poll.0.as_ptr();
        let size = size_of::<PollInfo>() as u32;
        // SAFETY: the request is freed only after the poll has ended, and no APC is asked for.
        unsafe {
            let info = (&raw mut (*request).info).cast();
            let status = NtDeviceIoControlFile(
                self.driver.as_raw_handle(),
                event.as_raw_handle(),
                None,
                null(),
                &raw mut (*request).status,
                IOCTL_AFD_POLL,
                info,
                size,
                info,
                size,
            );
            if status == STATUS_PENDING {
                return Ok(Started::Pending(poll));
            }
            let ready = poll.finish();
            check_status(status).map(|()| Started::Ended(ready))
        }
    }

    /// Cancels the poll unless it has ended, and frees it. Its event can still be set a moment later,
    /// which the next poll takes for a false alarm.
    pub(super) fn end(&self, poll: PendingPoll, event: BorrowedHandle<'_>) {
        let driver = self.driver.as_raw_handle();
        let status = poll.0.as_ptr().cast();
        // SAFETY: the status is the request's first field, and its address names our own poll and no
        // other. That was reported pending, and is freed once it has ended.
        unsafe {
            if !has_ended(status) {
                NtCancelIoFileEx(driver, status.cast(), &mut IO_STATUS_BLOCK::default());
                await_end(status, event);
            }
            poll.finish();
        }
    }
}

impl PendingPoll {
    /// Frees it, and returns which directions it found ready.
    ///
    /// # Safety
    ///
    /// It has ended.
    unsafe fn finish(self) -> [bool; 2] {
        // SAFETY: it came from a box, and the kernel is done with it. Every status is a number.
        let (status, info) = unsafe {
            let request = Box::from_raw(self.0.as_ptr());
            (request.status.Anonymous.Status, request.info)
        };
        // After a cancel the conditions are still those that were asked for.
        let met = if status == 0 && info.count > 0 { info.conditions } else { 0 };
        array::from_fn(|at| met & CONDITIONS[at] != 0)
    }
}
