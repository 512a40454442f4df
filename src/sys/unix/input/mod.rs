//! A descriptor that is polled before each read. `O_NONBLOCK` would be simpler, but it belongs to
//! the open file, which other programs may share. gVisor accepts `RWF_NOWAIT` and blocks anyway.

mod messages;
mod stream;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, Stat, fcntl_getfl, fstat, stat};
use rustix::io::{Errno, ioctl_fionread};
use rustix::net::sockopt::{socket_error, socket_type};
use rustix::net::{RecvFlags, SocketType, recv};
use rustix::termios::{LocalModes, tcgetattr};

use self::messages::Messages;
use self::stream::Stream;
use super::descriptor::{self, Descriptor};
use super::seam;
use super::target::{Held, Target};
use crate::sys::contract::AsTarget;
use crate::sys::error::{not_readable, readiness_unknown};
use crate::sys::sync::{LazyLock, Mutex, lock};
use crate::sys::{Direction, InputKind};

#[derive(Clone)]
pub(crate) struct Input {
    held: Held,
    kind: InputKind,
    /// Keeps one thread from taking the data between another's poll and its read.
    reading: Arc<Mutex<()>>,
    /// A listening socket.
    failing: Option<Arc<OwnedFd>>,
}

/// What all `Input`s for one open file have to share.
#[derive(Default, Clone)]
struct Sharing {
    reading: Arc<Mutex<()>>,
    messages: Arc<Messages>,
    stream: Arc<Stream>,
}

/// Reads a socket, which can be readable although a read would block.
pub(super) enum SocketReader {
    Messages(Arc<Messages>),
    Stream(Arc<Stream>),
}

impl SocketReader {
    /// Whether there is data, the end or an error. If not, it stops being readable.
    pub(super) fn has_answer(&self, socket: BorrowedFd<'_>) -> bool {
        match self {
            Self::Messages(messages) => messages.has_answer(socket),
            Self::Stream(stream) => stream.has_answer(socket),
        }
    }
}

impl Input {
    pub(crate) fn stdin() -> io::Result<Self> {
        static STDIN: LazyLock<Sharing> = LazyLock::new(Sharing::default);

        match io::stdin().as_fd().try_clone_to_owned() {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BADF) => Ok(Self {
                held: Held::always_signaled(),
                kind: InputKind::Null,
                reading: Arc::default(),
                failing: None,
            }),
            duplicate => Self::sharing(duplicate?, STDIN.clone()),
        }
    }

    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        Self::sharing(fd, Sharing::default())
    }

    fn sharing(fd: OwnedFd, Sharing { reading, messages, stream }: Sharing) -> io::Result<Self> {
        let status = fstat(&fd)?;
        let kind = kind_of(fd.as_fd(), &status)?;
        // Every read of it fails at once, although it is not readable.
        if is_listening(fd.as_fd()) {
            let failing = Some(Arc::new(fd));
            return Ok(Self { held: Held::always_signaled(), kind, reading, failing });
        }
        let socket = socket_type(&fd).ok().map(|socket_type| match socket_type {
            SocketType::STREAM => SocketReader::Stream(stream),
            _ => SocketReader::Messages(messages),
        });
        if FileType::from_raw_mode(status.st_mode).is_fifo() {
            seam::reveal_end(fd.as_fd());
        }
        let mut descriptor = Descriptor::new(fd);
        descriptor.socket = socket;
        Ok(Self { held: Held::readable(descriptor), kind, reading, failing: None })
    }

    pub(crate) fn target(&self) -> Target<'_> {
        self.held.as_target()
    }

    pub(crate) fn kind(&self) -> InputKind {
        self.kind
    }

    /// `buffer` is not empty.
    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(listener) = &self.failing {
            return Ok(receive(listener.as_fd(), buffer, RecvFlags::empty())?);
        }
        let Held::Descriptor(descriptor, _) = &self.held else { return Ok(0) };
        let fd = descriptor.as_fd();
        match &descriptor.socket {
            Some(SocketReader::Messages(messages)) => return messages.try_read(fd, buffer),
            Some(SocketReader::Stream(stream)) => return stream.try_read(fd, buffer),
            None => {}
        }
        if self.kind == InputKind::Null {
            return Ok(0);
        }
        let _reading = lock(&self.reading);
        while descriptor::is_ready(fd, Direction::Read)? {
            if self.kind == InputKind::Pipe && seam::is_at_fragile_end(fd)? {
                return Ok(0);
            }
            let length = self.most_without_blocking(fd).min(buffer.len());
            match rustix::io::read(fd, &mut buffer[..length]) {
                Err(Errno::INTR) => {}
                // This is how a terminal says that its other side is closed.
                Err(Errno::IO) if has_hung_up(fd) => return Ok(0),
                result => return Ok(result?),
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    /// A raw terminal can be readable with fewer than `VMIN` bytes, and a read that asks for more
    /// than it has then waits for the rest.
    fn most_without_blocking(&self, fd: BorrowedFd<'_>) -> usize {
        let is_raw = self.kind == InputKind::Terminal
            && tcgetattr(fd).is_ok_and(|mode| !mode.local_modes.contains(LocalModes::ICANON));
        match is_raw.then(|| ioctl_fionread(fd)) {
            Some(Ok(queued @ 1..)) => usize::try_from(queued).unwrap_or(usize::MAX),
            _ => usize::MAX,
        }
    }
}

fn kind_of(fd: BorrowedFd<'_>, status: &Stat) -> io::Result<InputKind> {
    let flags = fcntl_getfl(fd)?;
    #[cfg(not(target_os = "macos"))]
    if flags.contains(OFlags::PATH) {
        return Err(not_readable());
    }
    let is_this = |device: Stat| device.st_rdev == status.st_rdev;
    Ok(match FileType::from_raw_mode(status.st_mode) {
        FileType::Directory => return Err(readiness_unknown("it is a directory")),
        FileType::RegularFile | FileType::BlockDevice => InputKind::File,
        FileType::CharacterDevice if stat("/dev/null").is_ok_and(is_this) => InputKind::Null,
        // It would never be reported readable, although a read fails at once.
        _ if flags & OFlags::RWMODE == OFlags::WRONLY => return Err(not_readable()),
        _ if fd.is_terminal() => InputKind::Terminal,
        _ => InputKind::Pipe,
    })
}

/// Whether the other side has closed, or will write no more.
fn has_hung_up(fd: BorrowedFd<'_>) -> bool {
    #[cfg(not(target_os = "macos"))]
    let closed = PollFlags::HUP | PollFlags::from_bits_retain(libc::POLLRDHUP as _);
    #[cfg(target_os = "macos")]
    let closed = PollFlags::HUP;
    conditions(fd, closed | PollFlags::IN).intersects(closed)
}

/// `select` says only that a descriptor is ready, and not why.
fn conditions(fd: BorrowedFd<'_>, wanted: PollFlags) -> PollFlags {
    let mut fds = [PollFd::new(&fd, wanted)];
    // It sets none if it fails.
    let _ = rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())));
    fds[0].revents()
}

fn receive(socket: BorrowedFd<'_>, buffer: &mut [u8], flags: RecvFlags) -> Result<usize, Errno> {
    recv(socket, buffer, flags | RecvFlags::DONTWAIT).map(|(length, _)| length)
}

/// For an error that a peek has met. On macOS and FreeBSD it stays in the socket until now.
fn hand_out(socket: BorrowedFd<'_>, error: Errno) -> io::Error {
    if error != Errno::AGAIN {
        let _ = socket_error(socket);
    }
    error.into()
}

/// macOS lacks `SO_ACCEPTCONN`, so there a listener is signaled only while a connection waits.
fn is_listening(_fd: BorrowedFd<'_>) -> bool {
    #[cfg(not(target_os = "macos"))]
    return rustix::net::sockopt::socket_acceptconn(_fd) == Ok(true);
    #[cfg(target_os = "macos")]
    false
}
