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
}

impl Output {
    pub(crate) fn pipe(pipe: sys::Owned) -> io::Result<Self> {
        let pipe = PipeEnd::new(pipe)?;
        match pipe.readiness() {
            Some(room) => Ok(Self::Direct(Arc::new(pipe), room)),
            None => Writer::new(move |bytes| pipe.write(bytes).map(drop)).map(Self::Background),
        }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        match self {
            Self::Direct(_, room) => room.as_object(),
            Self::Background(writer) => writer.object(),
        }
    }

    /// `bytes` is not empty.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<(usize, Receipt)> {
        match self {
            Self::Direct(pipe, _) => Ok((pipe.write(bytes)?, Receipt::default())),
            Self::Background(writer) => writer.try_write(bytes),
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
