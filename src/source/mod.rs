//! The things to wait for, one in each file.

/// Implements, for a source, `wait`, `wait_async`, `Waitable` and `Debug`. Its `inner` field must
/// have an `object()`.
macro_rules! source {
    ($source:ident $(<$inside:ident>)?, $signaled:literal) => {
        impl$(<$inside>)? $source$(<$inside>)? {
            #[doc = concat!("Blocks until ", $signaled, ". Returns `false` if time ran out.")]
            ///
            /// Check the result. A timeout is not an error, so `wait(timeout)?;` ignores it.
            ///
            /// # Errors
            ///
            /// The same as for [`wait_for_handles`](crate::wait_for_handles).
            #[doc(alias = "WaitForSingleObject", alias = "WaitOne")]
            pub fn wait(&self, timeout: impl Into<$crate::Timeout>) -> std::io::Result<bool> {
                $crate::Waitable::handle(self).wait(timeout)
            }

            /// The async form of [`wait`](Self::wait). It works on any executor. The timeout runs
            /// from this call.
            ///
            /// # Errors
            ///
            /// The same as for [`wait_for_handles_async`](crate::wait_for_handles_async).
            ///
            /// # Cancel safety
            ///
            /// The same as for [`wait_for_handles_async`](crate::wait_for_handles_async).
            pub fn wait_async(
                &self,
                timeout: impl Into<$crate::Timeout>,
            ) -> $crate::SourceFuture<'_> {
                $crate::Waitable::handle(self).wait_async(timeout)
            }
        }

        impl$(<$inside>)? $crate::Waitable for $source$(<$inside>)? {
            fn handle(&self) -> $crate::Handle<'_> {
                $crate::Handle::new(self.inner.object())
            }
        }

        impl$(<$inside>)? std::fmt::Debug for $source$(<$inside>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($source)).field(&self.inner.object()).finish()
            }
        }
    };
}

#[cfg(any(feature = "futures", feature = "tokio"))]
mod async_io;
mod event;
mod input;
mod output_pipe;
mod process;
mod retry;
mod semaphore;
mod signals;
mod socket;
mod timer;

pub use event::Event;
pub use input::Input;
pub use output_pipe::OutputPipe;
pub use process::Process;
pub use semaphore::Semaphore;
pub use signals::Signals;
pub use socket::Socket;
pub use timer::Timer;
