//! A socket that carries messages, read as a stream.
//!
//! A plain read would cut a message short to fit the buffer, and return 0 for an empty one, which
//! looks like the end. So a message is copied with a peek, and stays queued until its last byte has
//! been read. That keeps the socket readable for as long as there is something to read.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::fd::BorrowedFd;

use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionread};
use rustix::net::RecvFlags;

use super::{conditions, hand_out, has_hung_up, receive};
use crate::sys::Wakeups;
use crate::sys::unix::wait::descriptor::Filter;
use crate::sys::unix::wait::kept::{Kept, MayHoldAnswer};

/// Most messages fit. The room doubles for those that do not.
const FIRST_GUESS: usize = 2048;

/// One check stops after this many empty messages, so that a flood cannot block it.
const MOST_DISCARDED: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Messages(pub(super) Kept<State>);

#[derive(Default)]
pub(super) struct State {
    /// What is left of the first message.
    rest: VecDeque<u8>,
    /// Its whole length.
    length: usize,
    /// A socket reports each error only once, so one that a wait finds is kept for the read.
    error: Option<Errno>,
}

impl MayHoldAnswer for State {
    fn holds_answer(&self) -> bool {
        self.error.is_some() || !self.rest.is_empty()
    }
}

impl Filter for Messages {
    /// It removes empty messages.
    fn has_answer(&self, socket: BorrowedFd<'_>, wakeups: &mut Wakeups) -> bool {
        self.0.with(wakeups, |state| {
            // A peek would take an error, and the socket would stop being ready.
            if state.holds_answer() || conditions(socket, PollFlags::IN).contains(PollFlags::ERR) {
                return true;
            }
            match skip_empty(socket) {
                Err(Errno::AGAIN) => return false,
                result => state.error = result.err(),
            }
            true
        })
    }
}

impl Messages {
    pub(super) fn try_read(
        &self,
        socket: BorrowedFd<'_>,
        buffer: &mut [u8],
        wakeups: &mut Wakeups,
    ) -> io::Result<usize> {
        self.0.with(wakeups, |state| state.read(socket, buffer))
    }
}

impl State {
    fn read(&mut self, socket: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.fill(socket).map_err(|error| hand_out(socket, error))? {
            return Ok(0);
        }
        let count = self.rest.read(buffer)?;
        if self.rest.is_empty() {
            self.error =
                remove_first(socket, self.length).err().filter(|&error| error != Errno::AGAIN);
        }
        Ok(count)
    }

    /// Copies the first message, unless some of it is left. False at the end.
    fn fill(&mut self, socket: BorrowedFd<'_>) -> Result<bool, Errno> {
        self.error.take().map_or(Ok(()), Err)?;
        if self.rest.is_empty() && skip_empty(socket)? {
            self.rest = peek_whole(socket)?.into();
            self.length = self.rest.len();
        }
        Ok(!self.rest.is_empty())
    }
}

/// Returns true once a message with data is first, and false at the end.
fn skip_empty(socket: BorrowedFd<'_>) -> Result<bool, Errno> {
    for _ in 0..MOST_DISCARDED {
        match receive(socket, &mut [0], RecvFlags::PEEK) {
            Ok(1..) => return Ok(true),
            // Ask about the hang-up first. No data comes after one, so then an empty queue is the end.
            Ok(0) | Err(Errno::AGAIN) if has_hung_up(socket) && ioctl_fionread(socket)? == 0 => {
                return Ok(false);
            }
            Ok(0) => remove_first(socket, 1)?,
            Err(error) => return Err(error),
        }
    }
    Err(Errno::AGAIN)
}

fn peek_whole(socket: BorrowedFd<'_>) -> Result<Vec<u8>, Errno> {
    let mut message = vec![0; FIRST_GUESS];
    loop {
        let length = receive(socket, &mut message, RecvFlags::PEEK)?;
        if length < message.len() {
            message.truncate(length);
            return Ok(message);
        }
        message.resize(2 * length, 0);
    }
}

/// It reads all of the message, since FreeBSD would leave the rest of a short read queued. A
/// pending socket error fails the first read and leaves the message there, so then it reads again.
fn remove_first(socket: BorrowedFd<'_>, length: usize) -> Result<(), Errno> {
    let remove = || receive(socket, &mut vec![0; length], RecvFlags::empty()).map(drop);
    remove().inspect_err(|&error| {
        if error != Errno::AGAIN {
            let _ = remove();
        }
    })
}
