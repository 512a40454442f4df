//! Finding out what a handle that was made elsewhere refers to.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null_mut;
use std::{io, slice};

use windows_sys::Wdk::Foundation::{NtQueryObject, ObjectBasicInformation, ObjectTypeInformation};
use windows_sys::Win32::Foundation::{
    CompareObjectHandles, DuplicateHandle, HANDLE, NTSTATUS, UNICODE_STRING,
};
use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;
use windows_sys::Win32::System::Console::GetNumberOfConsoleInputEvents;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::error::{check, check_status};
use super::handle::{check_real, own};
use crate::sys::error::invalid_input;

/// The right that `NtQueryEvent` needs. The Win32 headers leave it out.
pub(crate) const EVENT_QUERY_STATE: u32 = 1;

/// What a successful wait does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Nothing,
    /// Nothing, but the object can stop being signaled by itself, as when its input is read.
    NothingButCanLapse,
    ResetsEvent,
    /// An event whose reset mode we ask for only if there is a signal to give back.
    MayResetEvent,
    TakesCount,
    /// A mutex.
    Acquires,
    /// It may take a signal, which there is no way to put back.
    Unknown,
}

impl Effect {
    pub(crate) fn takes_nothing(self) -> bool {
        matches!(self, Self::Nothing | Self::NothingButCanLapse)
    }
}

/// Where a handle came from, which says what need not be checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// We made the object, with no name. So two such handles are two objects.
    Unnamed,
    /// The handle is known to have the right to wait.
    Opened,
    /// Only a wait shows whether it can be waited for.
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Event,
    Semaphore,
    Mutex,
    Process,
    Thread,
    Timer,
    File,
    Other,
}

impl Kind {
    pub(crate) fn of(handle: BorrowedHandle<'_>) -> io::Result<Self> {
        Ok(match type_name(handle)?.as_str() {
            "Event" => Self::Event,
            "Semaphore" => Self::Semaphore,
            "Mutant" => Self::Mutex,
            "Process" => Self::Process,
            "Thread" => Self::Thread,
            "Timer" | "IRTimer" => Self::Timer,
            "File" | "Device" => Self::File,
            _ => Self::Other,
        })
    }

    /// The same, for a wait that another thread may carry out.
    pub(crate) fn for_background(handle: BorrowedHandle<'_>) -> io::Result<Self> {
        match Self::of(handle)? {
            Self::Mutex => Err(mutex_in_background()),
            kind => Ok(kind),
        }
    }

    pub(crate) fn require(self, handle: BorrowedHandle<'_>) -> io::Result<()> {
        if Self::of(handle)? == self {
            return Ok(());
        }
        let found = type_name(handle)?;
        Err(invalid_input(format!("the handle's object is of the kind {found}, not {self:?}")))
    }

    /// What a wait does to a foreign object of this kind, as far as that is cheap to tell.
    pub(crate) fn effect(self, handle: BorrowedHandle<'_>) -> Effect {
        match self {
            Self::Event => Effect::MayResetEvent,
            Self::Semaphore => Effect::TakesCount,
            Self::Mutex => Effect::Acquires,
            Self::Process | Self::Thread => Effect::Nothing,
            Self::File if is_console_input(handle) => Effect::NothingButCanLapse,
            Self::Timer | Self::File | Self::Other => Effect::Unknown,
        }
    }

    /// `Opened` if the handle's rights show that a set can wait for it and give back. For any
    /// other, only a trial wait shows that.
    pub(crate) fn origin(self, handle: BorrowedHandle<'_>) -> Origin {
        /// `EVENT_MODIFY_STATE` and `SEMAPHORE_MODIFY_STATE`.
        const MODIFY_STATE: u32 = 2;
        let needed = match self {
            Self::Event | Self::Semaphore => SYNCHRONIZE | MODIFY_STATE,
            Self::Timer => SYNCHRONIZE,
            _ => return Origin::Foreign,
        };
        let has_rights = Basics::of(handle).is_ok_and(|basics| basics.rights & needed == needed);
        if has_rights { Origin::Opened } else { Origin::Foreign }
    }
}

pub(crate) fn mutex_in_background() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "a mutex belongs to the thread that waits for it, so only a blocking wait for a list, \
         such as wait_for_handles, can acquire one",
    )
}

/// `PUBLIC_OBJECT_BASIC_INFORMATION`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Basics {
    attributes: u32,
    /// What this handle may do.
    pub(crate) rights: u32,
    /// How many handles the object has, in all processes.
    pub(crate) handles: u32,
    rest: [u32; 11],
}

impl Basics {
    pub(crate) fn of(handle: BorrowedHandle<'_>) -> io::Result<Self> {
        check_real(handle)?;
        let mut basics = Self::default();
        let answer = (&raw mut basics).cast();
        let size = size_of::<Self>() as u32;
        // SAFETY: `answer` is writable for `size` bytes, and the last argument may be null.
        check_status(unsafe {
            NtQueryObject(handle.as_raw_handle(), ObjectBasicInformation, answer, size, null_mut())
        })?;
        Ok(basics)
    }
}

pub(crate) fn is_same_object(one: BorrowedHandle<'_>, other: BorrowedHandle<'_>) -> bool {
    // SAFETY: the kernel checks both handles.
    unsafe { CompareObjectHandles(one.as_raw_handle(), other.as_raw_handle()) != 0 }
}

pub(crate) fn is_console_input(handle: BorrowedHandle<'_>) -> bool {
    // SAFETY: the console checks the handle, and the count is writable.
    unsafe { GetNumberOfConsoleInputEvents(handle.as_raw_handle(), &mut 0) != 0 }
}

fn type_name(handle: BorrowedHandle<'_>) -> io::Result<String> {
    /// `PUBLIC_OBJECT_TYPE_INFORMATION`, with room for its other fields and the name's text.
    #[repr(C)]
    struct Answer {
        name: UNICODE_STRING,
        rest: [u64; 64],
    }

    check_real(handle)?;
    let mut answer = Answer { name: UNICODE_STRING::default(), rest: [0; 64] };
    // SAFETY: `answer` is writable for the size given. On success, `name` points into it.
    let name = unsafe {
        check_status(NtQueryObject(
            handle.as_raw_handle(),
            ObjectTypeInformation,
            (&raw mut answer).cast(),
            size_of::<Answer>() as u32,
            null_mut(),
        ))?;
        match answer.name.Length {
            0 => &[],
            bytes => slice::from_raw_parts(answer.name.Buffer, usize::from(bytes) / 2),
        }
    };
    Ok(String::from_utf16_lossy(name))
}

/// If the event's security hides its mode, it counts as auto-reset and is given back: one signal
/// too many is better than a lost one.
pub(crate) fn event_effect(event: BorrowedHandle<'_>) -> Effect {
    match query_with_right(event, EVENT_QUERY_STATE, is_manual_reset) {
        Ok(true) => Effect::Nothing,
        Ok(false) | Err(_) => Effect::ResetsEvent,
    }
}

fn is_manual_reset(event: BorrowedHandle<'_>) -> io::Result<bool> {
    windows_link::link!("ntdll.dll" "system" fn NtQueryEvent(
        event: HANDLE, class: i32, answer: *mut c_void, size: u32, written: *mut u32) -> NTSTATUS);
    const BASIC_INFORMATION: i32 = 0;
    const NOTIFICATION_EVENT: i32 = 0;

    let mut type_and_state = [0_i32; 2];
    let answer = type_and_state.as_mut_ptr().cast();
    let size = size_of_val(&type_and_state) as u32;
    // SAFETY: `answer` is writable for `size` bytes, and the last argument may be null.
    check_status(unsafe {
        NtQueryEvent(event.as_raw_handle(), BASIC_INFORMATION, answer, size, null_mut())
    })?;
    Ok(type_and_state[0] == NOTIFICATION_EVENT)
}

/// Runs `query`. If the handle lacks `right`, tries a duplicate that has it, which the object's
/// security may still deny.
pub(crate) fn query_with_right<T>(
    handle: BorrowedHandle<'_>,
    right: u32,
    query: impl Fn(BorrowedHandle<'_>) -> io::Result<T>,
) -> io::Result<T> {
    match query(handle) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            query(duplicate_with(handle, right)?.as_handle())
        }
        answer => answer,
    }
}

fn duplicate_with(handle: BorrowedHandle<'_>, access: u32) -> io::Result<OwnedHandle> {
    let mut duplicate = null_mut();
    // SAFETY: the kernel checks the handle, `duplicate` is writable, and its value is new.
    unsafe {
        let process = GetCurrentProcess();
        check(DuplicateHandle(
            process,
            handle.as_raw_handle(),
            process,
            &mut duplicate,
            access,
            0,
            0,
        ))?;
        own(duplicate)
    }
}
