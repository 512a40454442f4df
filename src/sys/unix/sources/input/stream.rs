//! A stream socket. It can be readable with nothing to read, as when it holds only an urgent byte.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::{conditions, hand_out, receive};
use crate::sys::Wakeups;
use crate::sys::unix::wait::descriptor::Filter;
use crate::sys::unix::wait::kept::Kept;

/// A byte or an error that the filter took from the socket. The next read returns it.
#[derive(Default)]
pub(super) struct Stream(pub(super) Kept<Option<Result<u8, Errno>>>);

impl Filter for Stream {
    /// It steps over an urgent byte, as a read would.
    fn has_answer(&self, socket: BorrowedFd<'_>, wakeups: &mut Wakeups) -> bool {
        self.0.with(wakeups, |kept| {
            let met = conditions(socket, PollFlags::IN);
            // A peek would take an error.
            if kept.is_some() || met != PollFlags::IN {
                return kept.is_some() || !met.is_empty();
            }
            let mut byte = [0];
            *kept = match receive(socket, &mut byte, RecvFlags::PEEK) {
                // Only a real read steps over the urgent byte. If that gets data instead, keep it.
                Err(Errno::AGAIN) => match receive(socket, &mut byte, RecvFlags::empty()) {
                    Err(Errno::AGAIN) => return false,
                    read => read.map(|count| (count > 0).then_some(byte[0])).transpose(),
                },
                peeked => peeked.err().map(Err),
            };
            true
        })
    }
}

impl Stream {
    pub(super) fn try_read(
        &self,
        socket: BorrowedFd<'_>,
        buffer: &mut [u8],
        wakeups: &mut Wakeups,
    ) -> io::Result<usize> {
        self.0.with(wakeups, |kept| {
            let Some(byte) = kept.take() else {
                return Ok(receive(socket, buffer, RecvFlags::empty())?);
            };
            buffer[0] = byte.map_err(|error| hand_out(socket, error))?;
            Ok(1)
        })
    }
}
