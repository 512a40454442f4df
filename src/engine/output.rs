//! Where an `OutputPipe`'s bytes go.

use std::io;
use std::sync::Arc;

use super::writer::{Receipt, Writer};
use crate::sys::contract::AsObject;
use crate::sys::{self, BorrowedObject, OwnedObject, PipeEnd};

#[derive(Clone)]
pub(crate) enum Output {
    /// A pipe whose writes never block, and what is signaled while it has room.
    Direct(Arc<PipeEnd>, OwnedObject),
    Background(Writer),
    /// It has let go of its pipe, and is signaled for good.
    #[cfg(any(feature = "futures", feature = "tokio"))]
    Closed(sys::Latch),
}

impl Output {
    pub(crate) fn pipe(pipe: sys::Owned) -> io::Result<Self> {
        let pipe = PipeEnd::new(pipe)?;
        match pipe.readiness() {
            Some(room) => Ok(Self::Direct(Arc::new(pipe), room)),
            None => Writer::new(move |bytes| pipe.write(bytes).map(drop)).map(Self::Background),
        }
    }

    #[cfg(any(feature = "futures", feature = "tokio"))]
    pub(crate) fn closed() -> io::Result<Self> {
        super::writer::raised_latch().map(Self::Closed)
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        match self {
            Self::Direct(_, room) => room.as_object(),
            Self::Background(writer) => writer.object(),
            #[cfg(any(feature = "futures", feature = "tokio"))]
            Self::Closed(raised) => raised.object(),
        }
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        match self {
            Self::Direct(pipe, _) => Ok((pipe.write(bytes)?, Receipt::default())),
            Self::Background(writer) => writer.try_write(bytes),
            #[cfg(any(feature = "futures", feature = "tokio"))]
            Self::Closed(_) => {
                Err(io::Error::new(io::ErrorKind::BrokenPipe, "this OutputPipe has been shut down"))
            }
        }
    }

    pub(crate) fn last_receipt(&self) -> io::Result<Receipt> {
        if let Self::Background(writer) = self {
            writer.last_receipt()
        } else {
            Ok(Receipt::default())
        }
    }
}
