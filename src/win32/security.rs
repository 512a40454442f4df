//! Who may open a named object.

use std::ffi::OsStr;
use std::{fmt, io};

use super::Mutex;
use super::named::{self, Named, ResetMode};
use crate::source::{Event, Semaphore};
use crate::sys::windows::{self, Name};

/// Who may open a named object, such as a service's event that a user's program sets.
///
/// It applies only to an object that the call creates. **An existing object keeps its own
/// security**, and any user can create a name first, so a service should treat
/// [`Named::Existing`] as an error.
///
/// # Examples
///
/// ```
/// use waitany::win32::{Named, ResetMode, Security};
///
/// // The system and administrators may do anything. A user who has logged on may only wait
/// // (0x100000), set or reset (0x2), and ask for the reset mode (0x1).
/// let security = Security::from_sddl("D:P(A;;GA;;;SY)(A;;GA;;;BA)(A;;0x100003;;;AU)")?;
/// let name = r"Global\my-service-reload";
/// # let name = format!("{name}-{}", std::process::id());
/// let Named::Created(reload) = security.create_named_event(name, ResetMode::Auto)? else {
///     return Err(std::io::Error::other("somebody else has made the service's event"));
/// };
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "SECURITY_ATTRIBUTES", alias = "EventWaitHandleSecurity")]
pub struct Security(windows::Security);

impl Security {
    /// Parses a text in Windows' security descriptor definition language. The first call loads
    /// `advapi32.dll`.
    ///
    /// Its `D:` part says who is admitted. A text with only an `S:` part, such as an integrity
    /// label, leaves that at Windows' default, which is this user and the system.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](io::ErrorKind::InvalidInput) if the text is empty, contains a NUL, is not
    /// valid SDDL, or has neither of those parts.
    #[doc(alias = "ConvertStringSecurityDescriptorToSecurityDescriptorW")]
    pub fn from_sddl(sddl: &str) -> io::Result<Self> {
        windows::Security::from_sddl(sddl).map(Self)
    }

    /// Like [`create_named_event`](super::create_named_event), with this security.
    ///
    /// # Errors
    ///
    /// The same as for `create_named_event`.
    pub fn create_named_event(
        &self,
        name: impl AsRef<OsStr>,
        mode: ResetMode,
    ) -> io::Result<Named<Event>> {
        let name = Name::new(name.as_ref())?;
        let is_manual = mode == ResetMode::Manual;
        Ok(Named::new(name.create_event(Some(&self.0), is_manual)?, named::event))
    }

    /// Like [`create_named_semaphore`](super::create_named_semaphore), with this security.
    ///
    /// # Errors
    ///
    /// The same as for `create_named_semaphore`.
    pub fn create_named_semaphore(
        &self,
        name: impl AsRef<OsStr>,
        initial: u32,
        max: u32,
    ) -> io::Result<Named<Semaphore>> {
        Semaphore::check_counts(initial, max)?;
        let created = Name::new(name.as_ref())?.create_semaphore(Some(&self.0), initial, max)?;
        Ok(Named::new(created, named::semaphore))
    }

    /// Like [`create_named_mutex`](super::create_named_mutex), with this security.
    ///
    /// # Errors
    ///
    /// The same as for `create_named_mutex`.
    pub fn create_named_mutex(&self, name: impl AsRef<OsStr>) -> io::Result<Named<Mutex>> {
        Ok(Named::new(Name::new(name.as_ref())?.create_mutex(Some(&self.0))?, named::mutex))
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Security").finish_non_exhaustive()
    }
}
