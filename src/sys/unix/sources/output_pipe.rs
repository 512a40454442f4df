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
use crate::sys::unix::wait::counter::{Counter, CounterKind};
use crate::sys::unix::wait::descriptor::{Descriptor, is_ready};
use crate::sys::unix::wait::object::OwnedObject;

pub(crate) struct PipeEnd {
    pipe: Arc<Descriptor>,
    /// Set permanently once a write has found no reader. A FIFO can get a new one, which must not
    /// see a stream with a gap in it.
    broken: Arc<Counter>,
}

impl PipeEnd {
    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        if !FileType::from_raw_mode(fstat(&fd)?.st_mode).is_fifo() {
            return Err(not_an_output_pipe("it is not a pipe or a FIFO"));
        }
        if fcntl_getfl(&fd)? & OFlags::RWMODE == OFlags::RDONLY {
            return Err(not_writable());
        }
        // Where we can, we leave alone the description that others may share.
        let fd = os::reopen(fd.as_fd())?.unwrap_or(fd);
        ioctl_fionbio(&fd, true)?;
        let mut pipe = Descriptor::new(fd);
        let broken = Counter::new(CounterKind::ManualReset, 0);
        // An unnamed pipe gets no new reader, so its descriptor goes on showing the error.
        pipe.kept = os::is_named_fifo(pipe.as_fd()).then(|| Arc::clone(&broken));
        Ok(Self { pipe: Arc::new(pipe), broken })
    }

    pub(crate) fn readiness(&self) -> Option<OwnedObject> {
        Some(OwnedObject::Descriptor(Arc::clone(&self.pipe), Direction::Write))
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        if self.broken.is_signaled() {
            return Err(Errno::PIPE.into());
        }
        let mut length = bytes.len();
        let written = loop {
            match retry_on_intr(|| write(&self.pipe, &bytes[..length])) {
                Err(Errno::AGAIN) if self.must_split(length) => length /= 2,
                written => break written,
            }
        };
        if written == Err(Errno::PIPE) {
            self.broken.raise(1)?;
        }
        Ok(written?)
    }

    /// A write of up to `PIPE_BUF` bytes goes in whole or not at all. Where a pipe counts as
    /// writable with less room than that, keeping it whole would make the caller spin.
    fn must_split(&self, length: usize) -> bool {
        (2..=PIPE_BUF).contains(&length)
            && os::is_one_free_byte_writable()
            && is_ready(self.pipe.as_fd(), Direction::Write).unwrap_or(false)
    }
}
