//! What the rows need of Unix, and the rows that every Unix back end has.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod linux;

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use waitany::{Event, Input, Socket, Timer};

use crate::cycle::{AWAITING, BLOCKING, SetWait, set_of};
use crate::table::{compare, is_wanted, repeat};

pub const ACTIVITY: &str = "Thread sleeps";
pub const SET_SIZES: &[usize] = &[1000, 10_000, 100_000];

pub fn activity() -> Option<u64> {
    let mut usage = unsafe { std::mem::zeroed() };
    (unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) } == 0)
        .then_some(usage.ru_nvcsw as u64)
}

/// Only Linux lets a thread ask for that.
pub fn run_only_when_idle() {
    #[cfg(target_os = "linux")]
    assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) }, 0);
}

pub fn with_stdin<T>(pipe: io::PipeReader, work: impl FnOnce() -> T) -> T {
    assert_eq!(unsafe { libc::dup2(pipe.as_raw_fd(), 0) }, 0);
    work()
}

pub fn with_stdout<T>(pipe: io::PipeWriter, work: impl FnOnce() -> T) -> T {
    let before = rustix::io::dup(io::stdout()).expect("it is open");
    assert_eq!(unsafe { libc::dup2(pipe.as_raw_fd(), 1) }, 1);
    let result = work();
    assert_eq!(unsafe { libc::dup2(before.as_raw_fd(), 1) }, 1);
    result
}

/// Only Windows needs a second process.
pub fn run_as_helper() -> io::Result<bool> {
    Ok(false)
}

pub fn run() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    linux::run()?;
    [64, 1000].into_iter().try_for_each(idle_sockets)
}

/// One thread writes a byte to a random socket's peer, waits, and reads it. With no thread switch
/// and no network, the wait is as much of the time as it can be.
fn idle_sockets(count: usize) -> io::Result<()> {
    let title = format!("One byte through one of {count} idle sockets");
    if !is_wanted(&title) {
        return Ok(());
    }
    let pairs = || (0..count).map(|_| UnixStream::pair()).collect::<io::Result<(Vec<_>, Vec<_>)>>();
    let bytes = |times: u32, peers: &[UnixStream], read: &mut dyn FnMut() -> io::Result<()>| {
        let mut random = fastrand::Rng::with_seed(1);
        repeat(times, || (&peers[random.usize(..count)]).write_all(b"x").and_then(|()| read()))
    };

    let (mut poll, mut events) = (mio::Poll::new()?, mio::Events::with_capacity(64));
    let (for_mio, mio_peers) = pairs()?;
    for (key, socket) in for_mio.iter().enumerate() {
        let source = &mut mio::unix::SourceFd(&socket.as_raw_fd());
        poll.registry().register(source, mio::Token(key), mio::Interest::READABLE)?;
    }
    let mut mio_read = || {
        poll.poll(&mut events, None)?;
        events.iter().try_for_each(|event| (&for_mio[event.token().0]).read_exact(&mut [0]))
    };

    let (reader, _writer) = io::pipe()?;
    let ours = |pipe: Option<Input>, wait: SetWait| -> io::Result<_> {
        let (sockets, peers) = pairs()?;
        let sockets = sockets.into_iter().map(Socket::new).collect::<io::Result<Vec<_>>>()?;
        let mut set = set_of(&sockets)?;
        set.insert(count, &Event::new()?)?;
        set.insert(count + 1, &Timer::after(Duration::from_secs(999))?)?;
        pipe.map_or(Ok(()), |pipe| set.insert(count + 2, &pipe))?;
        let mut read =
            move || sockets[wait(&mut set)?.expect("no timeout")].get_ref().read_exact(&mut [0]);
        Ok(move |times: u32| bytes(times, &peers, &mut read))
    };
    compare(
        &title,
        2000,
        &mut [
            ("mio", &mut |times| bytes(times, &mio_peers, &mut mio_read)),
            ("waitany set, with an event and a timer", &mut ours(None, BLOCKING)?),
            ("the same, awaited", &mut ours(None, AWAITING)?),
            ("blocking, with a pipe too", &mut ours(Some(Input::new(reader)?), BLOCKING)?),
        ],
    )
}
