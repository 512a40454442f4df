//! What the rows need of Unix, and the rows that every Unix back end has.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod linux;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use waitany::{Event, Input, Process, Socket, Timer};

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
    [64, 1000].into_iter().try_for_each(idle_sockets)?;
    [60, 600].into_iter().try_for_each(idle_pipes)
}

/// Writes a byte to a random peer, and then has it read.
fn bytes(
    times: u32,
    peers: &mut [impl Write],
    read: &mut dyn FnMut() -> io::Result<()>,
) -> io::Result<Duration> {
    let mut random = fastrand::Rng::with_seed(1);
    repeat(times, || peers[random.usize(..peers.len())].write_all(b"x").and_then(|()| read()))
}

/// Reads a byte from each of the sources that mio reports.
fn mio_reader(mut sources: Vec<impl Read + AsRawFd>) -> io::Result<impl FnMut() -> io::Result<()>> {
    let mut poll = mio::Poll::new()?;
    let mut events = mio::Events::with_capacity(64);
    for (key, source) in sources.iter().enumerate() {
        let source = &mut mio::unix::SourceFd(&source.as_raw_fd());
        poll.registry().register(source, mio::Token(key), mio::Interest::READABLE)?;
    }
    Ok(move || {
        poll.poll(&mut events, None)?;
        events.iter().try_for_each(|event| sources[event.token().0].read_exact(&mut [0]))
    })
}

/// It stands for all that a kqueue does not take.
fn silent_fifo() -> io::Result<Input> {
    let path = std::env::temp_dir().join(format!("waitany-bench-{}", std::process::id()));
    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    let fifo = File::options().read(true).write(true).open(&path);
    std::fs::remove_file(path).and_then(|()| Input::new(fifo?))
}

/// A supervisor, with a child for each six pipes. It goes as in `idle_sockets`.
fn idle_pipes(count: usize) -> io::Result<()> {
    let title = format!("One byte through one of {count} idle pipes");
    if !is_wanted(&title) {
        return Ok(());
    }
    let pipes = || (0..count).map(|_| io::pipe()).collect::<io::Result<(Vec<_>, Vec<_>)>>();
    // Each ends with its input.
    let start = |_| Command::new("cat").stdin(Stdio::piped()).spawn();
    let mut children: Vec<Child> = (0..count / 6).map(start).collect::<io::Result<_>>()?;
    let (for_mio, mut mio_peers) = pipes()?;
    let mut mio_read = mio_reader(for_mio)?;
    let mut ours = |fifo: Option<Input>, wait: SetWait| -> io::Result<_> {
        let (readers, mut peers) = pipes()?;
        let inputs = readers.into_iter().map(Input::new).collect::<io::Result<Vec<_>>>()?;
        let mut set = set_of(&inputs)?;
        for child in &mut children {
            set.insert(set.len(), &Process::from_child(child)?)?;
        }
        fifo.map_or(Ok(()), |fifo| set.insert(set.len(), &fifo))?;
        let mut read =
            move || inputs[wait(&mut set)?.expect("no timeout")].try_read(&mut [0]).map(drop);
        Ok(move |times: u32| bytes(times, &mut peers, &mut read))
    };
    compare(
        &title,
        2000,
        &mut [
            ("mio", &mut |times| bytes(times, &mut mio_peers, &mut mio_read)),
            ("waitany set, with the children", &mut ours(None, BLOCKING)?),
            ("the same, awaited", &mut ours(None, AWAITING)?),
            ("blocking, with a FIFO too", &mut ours(Some(silent_fifo()?), BLOCKING)?),
        ],
    )?;
    children.iter_mut().try_for_each(|child| child.wait().map(drop))
}

/// One thread writes a byte to a random socket's peer, waits, and reads it. With no thread switch
/// and no network, the wait is as much of the time as it can be.
fn idle_sockets(count: usize) -> io::Result<()> {
    let title = format!("One byte through one of {count} idle sockets");
    if !is_wanted(&title) {
        return Ok(());
    }
    let pairs = || (0..count).map(|_| UnixStream::pair()).collect::<io::Result<(Vec<_>, Vec<_>)>>();
    let (for_mio, mut mio_peers) = pairs()?;
    let mut mio_read = mio_reader(for_mio)?;
    let ours = |fifo: Option<Input>, wait: SetWait| -> io::Result<_> {
        let (sockets, mut peers) = pairs()?;
        let sockets = sockets.into_iter().map(Socket::new).collect::<io::Result<Vec<_>>>()?;
        let mut set = set_of(&sockets)?;
        set.insert(count, &Event::new()?)?;
        set.insert(count + 1, &Timer::after(Duration::from_secs(999))?)?;
        fifo.map_or(Ok(()), |fifo| set.insert(count + 2, &fifo))?;
        let mut read =
            move || sockets[wait(&mut set)?.expect("no timeout")].get_ref().read_exact(&mut [0]);
        Ok(move |times: u32| bytes(times, &mut peers, &mut read))
    };
    compare(
        &title,
        2000,
        &mut [
            ("mio", &mut |times| bytes(times, &mut mio_peers, &mut mio_read)),
            ("waitany set, with an event and a timer", &mut ours(None, BLOCKING)?),
            ("the same, awaited", &mut ours(None, AWAITING)?),
            ("blocking, with a FIFO too", &mut ours(Some(silent_fifo()?), BLOCKING)?),
        ],
    )
}
