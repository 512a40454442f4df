//! The *probe*: a read of no bytes, which sets a private event when a pipe has data or is closed.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Arc;

use super::reader_thread::{PipeAndEvent, ReaderThread};
use super::small_read::SmallRead;
use crate::sys::windows::kernel;

/// What carries out the read.
pub(super) enum Probe {
    /// The read that is under way, if any, and its length.
    Overlapped(Option<(SmallRead, usize)>),
    Synchronous(ReaderThread),
}

impl Probe {
    pub(super) fn new(ends: &PipeAndEvent) -> Self {
        match ends.file.is_overlapped() {
            true => Self::Overlapped(None),
            false => Self::Synchronous(ReaderThread::default()),
        }
    }

    /// Call it only while no read is under way. Afterwards one is, or the event is set, even if
    /// this fails.
    pub(super) fn start(&mut self, ends: &Arc<PipeAndEvent>, length: usize) -> io::Result<()> {
        match self {
            Self::Overlapped(pending) => {
                match SmallRead::start(ends.file.as_handle(), length, ends.event.as_handle()) {
                    Ok(read) => *pending = Some((read, length)),
                    Err(ending) => {
                        ends.note(ending);
                        ends.set_event();
                    }
                }
                Ok(())
            }
            Self::Synchronous(thread) => {
                kernel::reset_event(ends.event.as_handle())?;
                thread.start(ends.clone(), length).inspect_err(|_| ends.set_event())
            }
        }
    }

    /// Makes it safe to peek or read. True if a read of ours is still under way: an overlapped
    /// one of no bytes can stay, but calls on a synchronous handle queue behind each other.
    pub(super) fn cancel_probe(&mut self, ends: &PipeAndEvent) -> bool {
        let Self::Overlapped(pending @ Some((_, 0))) = self else {
            self.stop(ends);
            return false;
        };
        *pending = pending.take().and_then(|(read, length)| {
            let reaped = read.reap(ends.file.as_handle(), ends.event.as_handle());
            reaped.map_err(|ending| ends.note(ending)).ok().map(|read| (read, length))
        });
        pending.is_some()
    }

    pub(super) fn stop(&mut self, ends: &PipeAndEvent) {
        match self {
            Self::Overlapped(pending) => {
                if let Some((read, _)) = pending.take() {
                    ends.note(read.cancel(ends.file.as_handle(), ends.event.as_handle()));
                }
            }
            Self::Synchronous(thread) => thread.stop(),
        }
    }
}
