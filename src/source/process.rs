use std::io;
use std::process::Child;

use crate::sys;

/// A process to wait for. Once it has exited, it stays signaled.
///
/// It refers to the same process even after the id is reused. A wait never reaps a child, so
/// [`Child::wait`] still returns its status. Clones refer to the same process.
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
    /// Watches a child. The child may already have exited, or have been waited for.
    ///
    /// On Unix this calls [`Child::try_wait`], which keeps the status for [`Child::wait`].
    ///
    /// # Errors
    ///
    /// The OS error if a handle, a descriptor or a thread cannot be created.
    pub fn from_child(child: &mut Child) -> io::Result<Self> {
        sys::Process::from_child(child).map(|inner| Self { inner })
    }

    /// Watches the process that has this id now. For a child, prefer
    /// [`from_child`](Self::from_child), which is safe even if the id has been reused.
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
    /// - The OS error if access is denied, or a handle, a descriptor or a thread cannot be created.
    #[doc(alias = "OpenProcess")]
    pub fn open(pid: u32) -> io::Result<Self> {
        sys::Process::open(pid).map(|inner| Self { inner })
    }

    /// Returns the id that the process has, or had.
    #[must_use]
    pub fn id(&self) -> u32 {
        self.inner.id()
    }
}
