//! The sources that are thin layers over a counter, a deadline or a descriptor.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::sockopt::socket_type;

use super::counter::{Counter, Mode};
use super::descriptor::Descriptor;
use super::flag::{Flag, Origin};
use super::handler::{self, Handler};
use super::target::Target;
use super::timer::DueTime;
use crate::sys::contract::SignalHandler;
use crate::sys::error::not_a_socket;
use crate::sys::{Deadline, Direction, Owner, Wakeups};

#[derive(Clone)]
pub(crate) struct Event(Arc<Counter>);

impl Event {
    pub(crate) fn manual_reset() -> io::Result<Self> {
        Ok(Self(Counter::new(Mode::ManualReset, 0)))
    }

    pub(crate) fn auto_reset() -> io::Result<Self> {
        Ok(Self(Counter::new(Mode::AutoReset, 0)))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Counter(&self.0)
    }

    pub(crate) fn set(&self) -> io::Result<()> {
        self.0.raise(1).map(drop)
    }

    pub(crate) fn reset(&self) -> io::Result<()> {
        self.0.reset();
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Semaphore(Arc<Counter>);

impl Semaphore {
    pub(crate) fn new(initial: u32, max: u32) -> io::Result<Self> {
        Ok(Self(Counter::new(Mode::Semaphore { max }, initial)))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Counter(&self.0)
    }

    pub(crate) fn release(&self, count: u32) -> io::Result<u32> {
        self.0.raise(count)
    }
}

#[derive(Clone)]
pub(crate) struct Timer(Arc<DueTime>);

impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(DueTime::never()))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Timer(&self.0)
    }

    /// Clears the signal until `due`.
    pub(crate) fn arm(&self, due: Deadline) -> io::Result<()> {
        self.0.set(due);
        Ok(())
    }
}

/// Signaled while its catcher has something to take. The handler cannot raise it, so a wait for
/// it also watches the handler's doorbell: see `handler`.
#[derive(Clone)]
pub(crate) struct Latch(Arc<Flag>);

struct FromHandler {
    _owner: Option<Owner>,
}

impl Origin for FromHandler {
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        handler::doorbell()
    }

    fn is_raised(&self, counter: &Counter) -> bool {
        Handler::deliver_pending();
        counter.is_signaled()
    }
}

impl Latch {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self::of(Counter::new(Mode::ManualReset, 0), None))
    }

    /// The same latch, whose waits and sets keep `owner` alive.
    pub(crate) fn keeping(self, owner: Owner) -> Self {
        Self::of(Arc::clone(&self.0.counter), Some(owner))
    }

    fn of(counter: Arc<Counter>, _owner: Option<Owner>) -> Self {
        Self(Arc::new(Flag { counter, origin: Box::new(FromHandler { _owner }) }))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Flag(&self.0)
    }

    pub(crate) fn raise(&self, wakeups: &mut Wakeups) {
        let _ = self.0.counter.raise_and_gather(1, wakeups); // Only a semaphore can refuse.
    }

    pub(crate) fn clear(&self) {
        self.0.counter.reset();
    }
}

#[derive(Clone)]
pub(crate) struct Socket(Arc<Descriptor>);

impl Socket {
    /// `owner` keeps `socket` open.
    pub(crate) fn new(socket: &impl super::AsSocket, owner: Owner) -> io::Result<Self> {
        let socket: BorrowedFd<'_> = socket.as_fd();
        match socket_type(socket) {
            Err(Errno::NOTSOCK) => return Err(not_a_socket(Errno::NOTSOCK.into())),
            other => other?,
        };
        rustix::io::ioctl_fionbio(socket, true)?;
        Ok(Self(Arc::new(Descriptor::kept_open_by(socket, owner))))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Descriptor(&self.0, Direction::Read)
    }

    pub(crate) fn writable(&self) -> Target<'_> {
        Target::Descriptor(&self.0, Direction::Write)
    }
}
