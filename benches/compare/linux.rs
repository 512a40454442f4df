//! The rows of Linux alone. Unless a name says `Event`, the flags are eventfds, as the peers need.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use async_io::Async;
use mio::unix::SourceFd;
use rustix::event::{
    EventfdFlags, FdSetElement, FdSetIter, PollFd, PollFlags, eventfd, fd_set_insert, poll, select,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use waitany::{Event, wait_for_all_handles, wait_for_handles};

use crate::cycle::{self, AutoReset, Executor, Flag, handles, set_of};
use crate::table::{compare, repeat};

impl Flag for OwnedFd {
    fn make() -> io::Result<Self> {
        Ok(eventfd(0, EventfdFlags::NONBLOCK)?)
    }

    fn set(&self) -> io::Result<()> {
        Ok(rustix::io::write(self, &1_u64.to_ne_bytes()).map(drop)?)
    }

    fn reset(&self) -> io::Result<()> {
        Ok(rustix::io::read(self, &mut [0; 8]).map(drop)?)
    }
}

fn raw_list(fds: &[OwnedFd]) -> Vec<PollFd<'_>> {
    fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect()
}

fn raw_wait(list: &mut [PollFd<'_>]) -> io::Result<usize> {
    poll(list, None)?;
    Ok(list.iter().position(|fd| !fd.revents().is_empty()).expect("no timeout"))
}

pub fn run() -> io::Result<()> {
    if cfg!(waitany_posix) {
        return beside_select();
    }
    lists()?;
    sets()?;
    async_cycles()?;
    wait_all()
}

fn beside_select() -> io::Result<()> {
    let fds = OwnedFd::many(64)?;
    let end = fds[63].as_raw_fd() + 1;
    let mut set = set_of(&fds)?;
    let raw_select = || {
        let mut wanted = [FdSetElement::default(); 16];
        fds.iter().for_each(|fd| fd_set_insert(&mut wanted, fd.as_raw_fd()));
        unsafe { select(end, Some(&mut wanted), None, None, None) }?;
        let first = FdSetIter::new(&wanted).next();
        Ok(fds.iter().position(|fd| Some(fd.as_raw_fd()) == first).expect("no timeout"))
    };
    compare(
        "Wake, 64 descriptors, `waitany_posix`",
        3000,
        &mut [
            ("select", &mut |times| cycle::blocking(times, &fds, raw_select)),
            ("waitany list", &mut |times| cycle::list(times, &fds)),
            ("waitany set", &mut |times| cycle::set(times, &fds, &mut set)),
        ],
    )
}

fn lists() -> io::Result<()> {
    let fds = OwnedFd::many(64)?;
    let events = AutoReset::many(64)?;
    let mut raw = raw_list(&fds);
    compare(
        "Wake, list of 64",
        3000,
        &mut [
            ("ppoll", &mut |times| cycle::blocking(times, &fds, || raw_wait(&mut raw))),
            ("waitany", &mut |times| cycle::list(times, &fds)),
            ("waitany `Event`", &mut |times| cycle::list(times, &events)),
        ],
    )
}

fn sets() -> io::Result<()> {
    // A write tells every epoll that has the descriptor, so each contender has its own.
    let for_mio = OwnedFd::many(64)?;
    let fds = OwnedFd::many(64)?;
    let mut mio = mio::Poll::new()?;
    let mut mio_events = mio::Events::with_capacity(64);
    for (key, fd) in for_mio.iter().enumerate() {
        mio.registry().register(
            &mut SourceFd(&fd.as_raw_fd()),
            mio::Token(key),
            mio::Interest::READABLE,
        )?;
    }
    let events = AutoReset::many(64)?;
    let many = AutoReset::many(100_000)?;
    let mut fd_set = set_of(&fds)?;
    let mut event_set = set_of(&events)?;
    let mut big_set = set_of(&many)?;
    compare(
        "Wake, set of 64",
        5000,
        &mut [
            ("mio", &mut |times| {
                cycle::blocking(times, &for_mio, || {
                    mio.poll(&mut mio_events, None)?;
                    Ok(mio_events.iter().next().expect("no timeout").token().0)
                })
            }),
            ("waitany", &mut |times| cycle::set(times, &fds, &mut fd_set)),
            ("waitany `Event`", &mut |times| cycle::set(times, &events, &mut event_set)),
            ("waitany, 100,000 `Event`s", &mut |times| cycle::set(times, &many, &mut big_set)),
        ],
    )
}

fn async_cycles() -> io::Result<()> {
    let for_async_io = OwnedFd::many(1)?;
    let for_tokio = OwnedFd::many(1)?;
    let fds = OwnedFd::many(1)?;
    let events = AutoReset::many(1)?;
    let runtime = cycle::tokio_runtime()?;
    let _inside_runtime = runtime.enter();
    let in_async_io = Async::new(&for_async_io[0])?;
    let in_tokio =
        unsafe { AsyncFd::register_with_interest(for_tokio[0].as_raw_fd(), Interest::READABLE) }?;
    let async_io = |times: u32, executor: Executor<'_>| -> io::Result<Duration> {
        cycle::awaiting(times, &for_async_io, executor, async || {
            in_async_io.readable().await.map(|()| 0)
        })
    };
    compare(
        "Async wake, a foreign descriptor",
        3000,
        &mut [
            ("async-io", &mut |times| async_io(times, Executor::Plain)),
            ("waitany", &mut |times| cycle::async_list(times, &fds, Executor::Plain)),
            ("waitany `Event`", &mut |times| cycle::async_list(times, &events, Executor::Plain)),
            ("async-io, its own `block_on`", &mut |times| async_io(times, Executor::AsyncIo)),
            ("tokio `AsyncFd`", &mut |times| {
                cycle::awaiting(times, &for_tokio, Executor::Tokio(&runtime), async || {
                    in_tokio.readable().await?.clear_ready();
                    Ok(0)
                })
            }),
        ],
    )
}

fn wait_all() -> io::Result<()> {
    let fds = OwnedFd::many(8)?;
    let events = Event::many(8)?;
    fds.iter().try_for_each(Flag::set)?;
    events.iter().try_for_each(Event::set)?;
    let mut raw = raw_list(&fds);
    let list = handles(&events);
    compare(
        "Already signaled, 8",
        20_000,
        &mut [
            ("ppoll", &mut |times| repeat(times, || raw_wait(&mut raw).map(drop))),
            ("waitany `Event`, first", &mut |times| {
                repeat(times, || wait_for_handles(&list, None).map(drop))
            }),
            ("waitany `Event`, all", &mut |times| {
                repeat(times, || wait_for_all_handles(&list, None).map(drop))
            }),
        ],
    )
}
