//! A pipe's writing end, made non-blocking.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr, write};
use rustix::pipe::PIPE_BUF;

use crate::sys::Direction;
use crate::sys::error::{not_an_output_pipe, not_writable};
use crate::sys::unix::os;
use crate::sys::unix::wait::counter::{Counter, Mode};
use crate::sys::unix::wait::descriptor::{Descriptor, is_ready};
use crate::sys::unix::wait::object::BorrowedObject;

#[derive(Clone)]
pub(crate) struct OutputPipe {
    pipe: Arc<Descriptor>,
    /// Set for good once a write has found no reader. A FIFO can get a new one, which must not see
    /// a stream with a gap in it.
    broken: Arc<Counter>,
}

/// Accepted bytes are in the pipe at once.
pub(crate) struct Receipt;

impl OutputPipe {
    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        if !FileType::from_raw_mode(fstat(&fd)?.st_mode).is_fifo() {
            return Err(not_an_output_pipe("it is not a pipe or a FIFO"));
        }
        if fcntl_getfl(&fd)? & OFlags::RWMODE == OFlags::RDONLY {
            return Err(not_writable());
        }
        ioctl_fionbio(&fd, true)?;
        let (mut pipe, broken) = (Descriptor::new(fd), Counter::new(Mode::ManualReset, 0));
        // An unnamed pipe gets no new reader, so its descriptor goes on showing the error.
        pipe.kept = os::is_named_fifo(pipe.as_fd()).then(|| Arc::clone(&broken));
        Ok(Self { pipe: Arc::new(pipe), broken })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::Descriptor(&self.pipe, Direction::Write)
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        if self.broken.is_signaled() {
            return Err(Errno::PIPE.into());
        }
        let mut written = retry_on_intr(|| write(&self.pipe, bytes));
        if written == Err(Errno::AGAIN) && bytes.len() <= PIPE_BUF {
            if let Some(room) = self.scant_room(bytes.len()) {
                written = retry_on_intr(|| write(&self.pipe, &bytes[..room]));
            }
        }
        if written == Err(Errno::PIPE) {
            self.broken.raise(1)?;
        }
        Ok((written?, Receipt))
    }

    /// A short write goes in whole or not at all, yet gVisor calls a pipe with one free byte writable.
    /// Each question is asked twice, so that a race never splits such a write on other kernels.
    fn scant_room(&self, wanted: usize) -> Option<usize> {
        let fd = self.pipe.as_fd();
        let ask = || is_ready(fd, Direction::Write).ok()?.then(|| os::pipe_room(fd))?;
        ask().filter(|&room| (1..wanted).contains(&room) && ask() == Some(room))
    }

    pub(crate) fn last_receipt(&self) -> io::Result<Receipt> {
        Ok(Receipt)
    }
}

impl Receipt {
    pub(crate) fn wait(&self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(any(feature = "futures", feature = "tokio"))]
impl Receipt {
    pub(crate) fn check(&self) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn object(&self) -> io::Result<crate::sys::OwnedObject> {
        Ok(crate::sys::OwnedObject::always_signaled())
    }
}
