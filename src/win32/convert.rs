//! Conversions between the sources and std's handle types.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle, RawHandle};

use super::Mutex;
use crate::source::{Event, Process, Semaphore, Timer};
use crate::sys::windows;

macro_rules! convert {
    ($($source:ident),*) => {$(
        impl AsHandle for $source {
            fn as_handle(&self) -> BorrowedHandle<'_> {
                self.inner.object().handle
            }
        }

        impl AsRawHandle for $source {
            fn as_raw_handle(&self) -> RawHandle {
                self.as_handle().as_raw_handle()
            }
        }

        /// Returns the handle itself, or a duplicate if a clone, a set or a wait shares it.
        ///
        /// # Errors
        ///
        /// The OS error if the duplicate cannot be created.
        impl TryFrom<$source> for OwnedHandle {
            type Error = io::Error;

            fn try_from(source: $source) -> io::Result<Self> {
                source.inner.owned.into_handle()
            }
        }

        /// Takes ownership of a handle that was created outside this crate.
        ///
        /// # Errors
        ///
        /// [`InvalidInput`](io::ErrorKind::InvalidInput) if it is another kind of object, or the
        /// OS error if it is not valid. The handle is then closed.
        impl TryFrom<OwnedHandle> for $source {
            type Error = io::Error;

            fn try_from(handle: OwnedHandle) -> io::Result<Self> {
                windows::$source::adopt(handle).map(|inner| Self { inner })
            }
        }
    )*};
}

convert!(Event, Mutex, Process, Semaphore);

/// For waiting only: the timer keeps its own schedule, so arm it through [`Timer::set`].
impl AsHandle for Timer {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.inner.object().handle
    }
}
