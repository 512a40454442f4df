//! The *probe*: a read of no bytes, which sets a private event when a pipe has data or is closed.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Arc;

use super::reader_thread::{Probed, ReaderThread};
use super::small_read::SmallRead;
use crate::sys::windows::kernel;

/// What carries out the read.
pub(super) enum Probe {
    /// The read that is under way, if any, and its length.
    Overlapped(Option<(SmallRead, usize)>),
    Synchronous(ReaderThread),
}

impl Probe {
    pub(super) fn new(probed: &Probed) -> Self {
        match probed.file.is_overlapped() {
            true => Self::Overlapped(None),
            false => Self::Synchronous(ReaderThread::default()),
        }
    }

    /// Call it only while no read is under way. Afterwards one is, or the event is set, even if
    /// this fails.
    pub(super) fn start(&mut self, probed: &Arc<Probed>, length: usize) -> io::Result<()> {
        match self {
            Self::Overlapped(pending) => {
                match SmallRead::start(probed.file.as_handle(), length, probed.event.as_handle()) {
                    Ok(read) => *pending = Some((read, length)),
                    Err(result) => {
                        probed.note(result);
                        probed.set_event();
                    }
                }
                Ok(())
            }
            Self::Synchronous(thread) => {
                kernel::reset_event(probed.event.as_handle())?;
                thread.start(probed.clone(), length).inspect_err(|_| probed.set_event())
            }
        }
    }

    /// Makes it safe to peek or read. Returns true if a read of ours is still under way: an
    /// overlapped one of no bytes can stay, but calls on a synchronous handle queue behind each
    /// other.
    pub(super) fn cancel_probe(&mut self, probed: &Probed) -> bool {
        let Self::Overlapped(pending @ Some((_, 0))) = self else {
            self.stop(probed);
            return false;
        };
        *pending = pending.take().and_then(|(read, length)| {
            let reaped = read.reap(probed.file.as_handle(), probed.event.as_handle());
            reaped.map_err(|result| probed.note(result)).ok().map(|read| (read, length))
        });
        pending.is_some()
    }

    pub(super) fn stop(&mut self, probed: &Probed) {
        match self {
            Self::Overlapped(pending) => {
                if let Some((read, _)) = pending.take() {
                    probed.note(read.cancel(probed.file.as_handle(), probed.event.as_handle()));
                }
            }
            Self::Synchronous(thread) => thread.stop(),
        }
    }
}
