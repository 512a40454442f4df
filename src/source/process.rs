use std::io;
use std::process::Child;

use crate::sys;

/// A process, which is signaled for good once it has exited.
///
/// It keeps meaning the same process after the id is reused. A wait never reaps a child, so
/// [`Child::wait`] still gives its status. A clone is the same process.
///
/// # Examples
///
/// ```no_run
/// use std::process::Command;
/// use std::time::Duration;
/// use waitany::Process;
///
/// let mut child = Command::new("cargo").arg("build").spawn()?;
/// if !Process::from_child(&mut child)?.wait(Duration::from_secs(60))? {
///     child.kill()?;
/// }
/// println!("{}", child.wait()?);
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "pidfd")]
#[derive(Clone)]
pub struct Process {
    pub(crate) inner: sys::Process,
}

source!(Process, "the process has exited");

impl Process {
    /// Follows a child, which may have exited, or been waited for, already.
    ///
    /// On Unix this calls [`Child::try_wait`], which keeps the status for [`Child::wait`].
    ///
    /// # Errors
    ///
    /// The OS error if a handle, a descriptor or a thread is refused.
    pub fn from_child(child: &mut Child) -> io::Result<Self> {
        sys::Process::from_child(child).map(|inner| Self { inner })
    }

    /// Follows the process that has this id now. For a child, prefer
    /// [`from_child`](Self::from_child), which a reused id cannot fool.
    ///
    /// A process that has exited is found, and signaled, for as long as it keeps its id. On Unix
    /// that is until it is reaped, as by [`Child::wait`]. On Windows it is until the last handle
    /// closes, so a `Child` that has been waited for is still found until it is dropped.
    ///
    /// # Errors
    ///
    /// - [`NotFound`](io::ErrorKind::NotFound) if no process has this id.
    /// - [`Unsupported`](io::ErrorKind::Unsupported) for a process that is not our child, on a Linux
    ///   without `pidfd_open`.
    /// - The OS error if access, a handle, a descriptor or a thread is refused.
    #[doc(alias = "OpenProcess")]
    pub fn open(pid: u32) -> io::Result<Self> {
        sys::Process::open(pid).map(|inner| Self { inner })
    }

    /// The id that the process has, or had.
    #[must_use]
    pub fn id(&self) -> u32 {
        self.inner.id()
    }
}
