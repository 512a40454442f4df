//! Takes the place of `os::system` on Unix. All descriptors are one, which is readable when a
//! scenario says so.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::terms::{Directions, Listed, Mask};
use crate::sys::Deadline;
use crate::sys::sync::{Condvar, LazyLock, Mutex, lock, wait_until};

static WORLD: LazyLock<(Mutex<World>, Condvar)> = LazyLock::new(Default::default);

const READABLE: Directions = [true, false];

#[derive(Default)]
struct World {
    is_readable: bool,
    armed: Vec<RawFd>,
    wake_at: Option<Deadline>,
}

fn change(act: impl FnOnce(&mut World)) {
    act(&mut lock(&WORLD.0));
    WORLD.1.notify_all();
}

pub fn set_readable(is_readable: bool) {
    change(|world| world.is_readable = is_readable);
}

pub fn poll<'a>(
    listed: impl Iterator<Item = Listed<'a>>,
    timeout: Option<Duration>,
) -> io::Result<Mask> {
    assert_eq!(timeout, Some(Duration::ZERO), "only the reactor sleeps on descriptors here");
    let all = listed.fold(0, |mask, (index, ..)| mask | 1 << index);
    Ok(if lock(&WORLD.0).is_readable { all } else { 0 })
}

pub struct Poller(Vec<RawFd>);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Vec::new()))
    }

    pub fn change(
        &mut self,
        fd: BorrowedFd<'_>,
        _: Directions,
        after: Directions,
    ) -> io::Result<bool> {
        self.0.retain(|&other| other != fd.as_raw_fd());
        self.0.extend((after == READABLE).then_some(fd.as_raw_fd()));
        Ok(true)
    }

    pub fn waker(&mut self) -> io::Result<Waker> {
        unreachable!("only the reactor sleeps on descriptors here")
    }

    pub fn wait(
        &mut self,
        _: Deadline,
        mut on_ready: impl FnMut(RawFd, Directions),
    ) -> io::Result<()> {
        let is_readable = lock(&WORLD.0).is_readable;
        self.0.iter().filter(|_| is_readable).for_each(|&fd| on_ready(fd, READABLE));
        Ok(())
    }

    pub fn late(&self) -> io::Result<[(RawFd, Directions); 0]> {
        Ok([])
    }
}

pub struct OneShotPoller;

impl OneShotPoller {
    pub const KEEPS_FILES_OPEN: bool = false;

    pub fn new() -> io::Result<Self> {
        change(|world| world.wake_at = None);
        Ok(Self)
    }

    pub fn arm(&self, fd: RawFd, _: Directions) -> io::Result<()> {
        change(|world| world.armed.extend((!world.armed.contains(&fd)).then_some(fd)));
        Ok(())
    }

    pub fn disarm(&self, fd: RawFd) {
        change(|world| world.armed.retain(|&other| other != fd));
    }

    pub fn wake_at(&self, due: Deadline) {
        change(|world| world.wake_at = Some(due));
    }

    pub fn wait(&self, ready: &mut Vec<(RawFd, Directions)>) -> io::Result<()> {
        let mut world = lock(&WORLD.0);
        let has_events = |world: &World| world.is_readable && !world.armed.is_empty();
        while !has_events(&world) && !world.wake_at.is_some_and(Deadline::has_passed) {
            let due = world.wake_at;
            let has_news = |world: &World| has_events(world) || world.wake_at != due;
            world = wait_until(&WORLD.1, world, due.unwrap_or(Deadline::Never), has_news);
        }
        if world.is_readable {
            ready.extend(world.armed.drain(..).map(|fd| (fd, READABLE)));
        }
        Ok(())
    }
}

/// No scenario needs one.
pub enum Notifier {}

impl Notifier {
    pub fn new() -> io::Result<Arc<Self>> {
        unreachable!()
    }

    pub fn notify(&self) {}

    pub fn clear(&self) {}
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {}
}

pub fn watch_exit(_: rustix::process::Pid) -> io::Result<Option<OwnedFd>> {
    unreachable!()
}

pub fn reveal_end(_: BorrowedFd<'_>) {}

pub fn is_at_fragile_end(_: BorrowedFd<'_>) -> io::Result<bool> {
    unreachable!()
}

pub fn is_one_free_byte_writable() -> bool {
    unreachable!()
}

pub fn is_named_fifo(_: BorrowedFd<'_>) -> bool {
    unreachable!()
}

pub fn reopen(_: BorrowedFd<'_>) -> io::Result<Option<OwnedFd>> {
    unreachable!()
}
