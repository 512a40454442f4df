//! Where an `OutputPipe`'s bytes go.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::task::Poll;

use super::writer::{Outlet, Sink, Writer};
use crate::sys::contract::AsObject;
use crate::sys::{self, BorrowedObject, OwnedObject, PipeEnd};

#[derive(Clone)]
pub(crate) enum Output {
    /// A pipe whose writes never block, and what is signaled while it has room.
    Direct(Arc<PipeEnd>, OwnedObject),
    Background(Writer),
    /// It has released its pipe, and stays signaled.
    Closed(sys::Latch),
}

impl Output {
    pub(crate) fn pipe(pipe: sys::Owned) -> io::Result<Self> {
        let pipe = PipeEnd::new(pipe)?;
        match pipe.readiness() {
            Some(room) => Ok(Self::Direct(Arc::new(pipe), room)),
            None => Outlet::pipe(pipe).map(Self::background),
        }
    }

    pub(crate) fn background(outlet: Arc<Outlet>) -> Self {
        Self::Background(Writer::new(outlet))
    }

    pub(crate) fn closed() -> io::Result<Self> {
        super::writer::raised_latch().map(Self::Closed)
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        match self {
            Self::Direct(_, room) => room.as_object(),
            Self::Background(writer) => writer.object(),
            Self::Closed(raised) => raised.object(),
        }
    }

    pub(crate) fn writer(&self) -> Option<&Writer> {
        if let Self::Background(writer) = self { Some(writer) } else { None }
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct(pipe, _) => PipeEnd::write(pipe, bytes),
            Self::Background(writer) => match writer.accept(bytes, None) {
                Poll::Ready(accepted) => accepted,
                Poll::Pending => Err(ErrorKind::WouldBlock.into()),
            },
            Self::Closed(_) => {
                Err(io::Error::new(ErrorKind::BrokenPipe, "this OutputPipe has been shut down"))
            }
        }
    }
}

impl Sink for PipeEnd {
    fn write(&self, _: &mut dyn Write, bytes: &[u8]) -> io::Result<usize> {
        PipeEnd::write(self, bytes)
    }
}
