//! Creating and opening kernel objects by name.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::OwnedHandle;
use std::ptr::{self, null};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_ALREADY_EXISTS, ERROR_BAD_PATHNAME, ERROR_INVALID_HANDLE,
    ERROR_INVALID_NAME, ERROR_PATH_NOT_FOUND, GetLastError, HANDLE, MAX_PATH, SetLastError,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::SYNCHRONIZE;
use windows_sys::Win32::System::Threading::{
    CREATE_EVENT_MANUAL_RESET, CreateEventExW, CreateMutexExW, CreateSemaphoreExW,
    EVENT_ALL_ACCESS, EVENT_MODIFY_STATE, MUTEX_ALL_ACCESS, OpenEventW, OpenMutexW, OpenSemaphoreW,
    SEMAPHORE_ALL_ACCESS, SEMAPHORE_MODIFY_STATE,
};
use windows_sys::core::PCWSTR;

use super::classify::EVENT_QUERY_STATE;
use super::error::{error_code, os_error};
use super::handle::own;
use super::security::Security;
use crate::sys::error::invalid_input;

/// `MAX_PATH` counts the closing NUL.
const LONGEST: usize = MAX_PATH as usize - 1;

// An existing object is opened with the first of these that its security allows.
const EVENT_RIGHTS: [u32; 3] = [
    SYNCHRONIZE | EVENT_MODIFY_STATE | EVENT_QUERY_STATE,
    SYNCHRONIZE | EVENT_MODIFY_STATE,
    SYNCHRONIZE,
];
const SEMAPHORE_RIGHTS: [u32; 2] = [SYNCHRONIZE | SEMAPHORE_MODIFY_STATE, SYNCHRONIZE];
/// Releasing a mutex needs no right of its own.
const MUTEX_RIGHTS: [u32; 1] = [SYNCHRONIZE];

/// A handle, and whether its object was there already.
type Created = (OwnedHandle, bool);

/// UTF-16, with a NUL at its end and nowhere else.
pub(crate) struct Name(Vec<u16>);

impl Name {
    pub(crate) fn new(name: &OsStr) -> io::Result<Self> {
        let mut units: Vec<u16> = name.encode_wide().take(LONGEST + 1).collect();
        if units.is_empty() {
            return Err(invalid_input("an object's name must not be empty"));
        }
        if units.len() > LONGEST {
            return Err(invalid_input(format!(
                "an object's name is too long: the limit is {LONGEST} UTF-16 units"
            )));
        }
        if units.contains(&0) {
            return Err(invalid_input("an object's name must not hold a NUL"));
        }
        units.push(0);
        Ok(Self(units))
    }

    pub(crate) fn create_event(
        &self,
        security: Option<&Security>,
        manual_reset: bool,
    ) -> io::Result<Created> {
        let flags = if manual_reset { CREATE_EVENT_MANUAL_RESET } else { 0 };
        // SAFETY: it is a `Create…ExW` call, and gets the pointers that it is given.
        unsafe {
            self.create(security, EVENT_ALL_ACCESS, &EVENT_RIGHTS, |attributes, name, rights| {
                CreateEventExW(attributes, name, flags, rights)
            })
        }
    }

    /// Both counts are at most `i32::MAX`.
    pub(crate) fn create_semaphore(
        &self,
        security: Option<&Security>,
        initial: u32,
        max: u32,
    ) -> io::Result<Created> {
        // SAFETY: as in `create_event`.
        unsafe {
            self.create(
                security,
                SEMAPHORE_ALL_ACCESS,
                &SEMAPHORE_RIGHTS,
                |attributes, name, rights| {
                    CreateSemaphoreExW(attributes, initial as i32, max as i32, name, 0, rights)
                },
            )
        }
    }

    pub(crate) fn create_mutex(&self, security: Option<&Security>) -> io::Result<Created> {
        // SAFETY: as in `create_event`.
        unsafe {
            self.create(security, MUTEX_ALL_ACCESS, &MUTEX_RIGHTS, |attributes, name, rights| {
                CreateMutexExW(attributes, name, 0, rights)
            })
        }
    }

    pub(crate) fn open_event(&self) -> io::Result<OwnedHandle> {
        // SAFETY: it is an `Open…W` call.
        unsafe { self.open(&EVENT_RIGHTS, OpenEventW) }
    }

    pub(crate) fn open_semaphore(&self) -> io::Result<OwnedHandle> {
        // SAFETY: it is an `Open…W` call.
        unsafe { self.open(&SEMAPHORE_RIGHTS, OpenSemaphoreW) }
    }

    pub(crate) fn open_mutex(&self) -> io::Result<OwnedHandle> {
        // SAFETY: it is an `Open…W` call.
        unsafe { self.open(&MUTEX_RIGHTS, OpenMutexW) }
    }

    /// Makes the object with `full_access`. If an existing one denies that, it is opened with the
    /// first of `rights` that it allows.
    ///
    /// # Safety
    ///
    /// `create` returns null or a new handle. It gets the attributes, the name and the rights.
    unsafe fn create(
        &self,
        security: Option<&Security>,
        full_access: u32,
        rights: &[u32],
        create: impl Fn(*const SECURITY_ATTRIBUTES, PCWSTR, u32) -> HANDLE,
    ) -> io::Result<Created> {
        let attributes = security.map(Security::attributes);
        let attributes = attributes.as_ref().map_or(null(), ptr::from_ref);
        // SAFETY: the caller's promise; the other calls only touch this thread's last error.
        self.with_first_allowed(&[&[full_access], rights].concat(), |rights| unsafe {
            SetLastError(0);
            let handle = own(create(attributes, self.0.as_ptr(), rights))?;
            Ok((handle, GetLastError() == ERROR_ALREADY_EXISTS))
        })
    }

    /// Opens with the first of `rights` that the object's security allows.
    ///
    /// # Safety
    ///
    /// `open` is one of Win32's `Open…W` calls.
    unsafe fn open(
        &self,
        rights: &[u32],
        open: unsafe extern "system" fn(u32, i32, PCWSTR) -> HANDLE,
    ) -> io::Result<OwnedHandle> {
        // SAFETY: the name ends with a NUL, and the handle is new.
        self.with_first_allowed(rights, |rights| unsafe { own(open(rights, 0, self.0.as_ptr())) })
    }

    fn with_first_allowed<T>(
        &self,
        rights: &[u32],
        attempt: impl Fn(u32) -> io::Result<T>,
    ) -> io::Result<T> {
        let is_denied = |error: &io::Error| error_code(error) == ERROR_ACCESS_DENIED;
        let mut attempts = rights.iter().map(|&rights| attempt(rights));
        let allowed = attempts.find(|result| !result.as_ref().is_err_and(is_denied));
        allowed.unwrap_or(Err(os_error(ERROR_ACCESS_DENIED))).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> io::Error {
        let name: String = String::from_utf16_lossy(&self.0[..self.0.len() - 1]);
        let code: u32 = error_code(&error);
        let cause: &str = match code {
            // Windows' own text for this, "The handle is invalid", would mislead.
            ERROR_INVALID_HANDLE => "belongs to another kind of object",
            // Only Windows knows which private namespaces exist, so we cannot check beforehand.
            ERROR_PATH_NOT_FOUND | ERROR_BAD_PATHNAME | ERROR_INVALID_NAME
                if name.contains('\\') && !is_in_a_session(&name) =>
            {
                "has a backslash that does not end the name of a namespace, such as Global"
            }
            _ => return error,
        };
        invalid_input(format!("the name \"{name}\" {cause} (os error {code})"))
    }
}

/// Such a name is well formed even while its session does not exist.
fn is_in_a_session(name: &str) -> bool {
    let parts: Vec<&str> = name.split('\\').collect();
    matches!(parts[..], ["Session", id, _] if id.parse::<u32>().is_ok())
}
