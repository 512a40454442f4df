//! An input's descriptor. It is polled before each read, unless it is a pipe that we could open
//! again. `O_NONBLOCK` belongs to the open file, which other programs may share. gVisor accepts
//! `RWF_NOWAIT` and blocks anyway.

mod messages;
mod stream;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, Stat, fcntl_getfl, fstat, stat};
use rustix::io::{Errno, ioctl_fionread, retry_on_intr};
use rustix::net::sockopt::{socket_error, socket_type};
use rustix::net::{RecvFlags, SocketType, recv};
use rustix::termios::{LocalModes, QueueSelector, tcflush, tcgetattr};

use self::messages::Messages;
use self::stream::Stream;
use crate::sys::contract::AsObject;
use crate::sys::error::{not_readable, readiness_unknown};
use crate::sys::sync::LazyLock;
use crate::sys::unix::os;
use crate::sys::unix::wait::descriptor::{self, Descriptor};
use crate::sys::unix::wait::kept::Kept;
use crate::sys::unix::wait::object::{BorrowedObject, OwnedObject};
use crate::sys::{Direction, InputKind, Wakeups};

#[derive(Clone)]
pub(crate) struct Input {
    owned: OwnedObject,
    kind: InputKind,
    /// A real pipe or FIFO. `InputKind::Pipe` also covers sockets and devices.
    is_pipe: bool,
    reader: Reader,
}

#[derive(Clone)]
enum Reader {
    /// It keeps nothing of its own.
    Plain(Arc<Kept<Option<()>>>, Access),
    Messages(Arc<Messages>),
    Stream(Arc<Stream>),
    /// Every read of a listening socket fails at once, although it is not readable.
    ListeningSocket(Arc<OwnedFd>),
    Null,
}

/// How a plain read keeps from blocking.
#[derive(Clone)]
enum Access {
    Polled,
    /// An unnamed pipe, through a non-blocking description of our own.
    NonBlocking,
    /// A named FIFO is polled as it was given, since a new description would hide an end that has
    /// come. It is read through this non-blocking one.
    PolledAndReadThrough(Arc<OwnedFd>),
}

/// What all `Input`s for one open file have to share.
#[derive(Default, Clone)]
struct PerFile {
    plain: Arc<Kept<Option<()>>>,
    messages: Arc<Messages>,
    stream: Arc<Stream>,
}

impl Input {
    pub(crate) fn stdin() -> io::Result<Self> {
        static STDIN: LazyLock<PerFile> = LazyLock::new(PerFile::default);

        match io::stdin().as_fd().try_clone_to_owned() {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BADF) => {
                Ok(Self::always_ready(InputKind::Null, Reader::Null))
            }
            duplicate => Self::with_state(duplicate?, STDIN.clone()),
        }
    }

    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        Self::with_state(fd, PerFile::default())
    }

    fn with_state(fd: OwnedFd, PerFile { plain, messages, stream }: PerFile) -> io::Result<Self> {
        let status = fstat(&fd)?;
        let kind = kind_of(fd.as_fd(), &status)?;
        if is_listening(fd.as_fd()) {
            return Ok(Self::always_ready(kind, Reader::ListeningSocket(Arc::new(fd))));
        }
        // If a FIFO had no writer when it was opened, `poll` reports its end only after a new
        // writer has opened and closed it. Data in it shows that a writer has been there, so open
        // and close it ourselves.
        let is_pipe: bool = FileType::from_raw_mode(status.st_mode).is_fifo();
        let is_named: bool = is_pipe && os::is_named_fifo(fd.as_fd());
        if is_named && ioctl_fionread(&fd).is_ok_and(|queued| queued > 0) {
            os::reveal_end(fd.as_fd());
        }
        let own: Option<OwnedFd> = if is_pipe { os::reopen(fd.as_fd())? } else { None };
        let (fd, access) = match own {
            Some(own) if is_named => (fd, Access::PolledAndReadThrough(Arc::new(own))),
            Some(own) => (own, Access::NonBlocking),
            None => (fd, Access::Polled),
        };
        let mut descriptor = Descriptor::new(fd);
        let reader = match socket_type(&descriptor) {
            Ok(SocketType::STREAM) => {
                descriptor.kept = Some(stream.0.counter.clone());
                descriptor.filter = Some(stream.clone());
                Reader::Stream(stream)
            }
            Ok(_) => {
                descriptor.kept = Some(messages.0.counter.clone());
                descriptor.filter = Some(messages.clone());
                Reader::Messages(messages)
            }
            Err(_) if kind == InputKind::Null => Reader::Null,
            Err(_) => {
                descriptor.kept = Some(plain.counter.clone());
                Reader::Plain(plain, access)
            }
        };
        Ok(Self { owned: OwnedObject::readable(descriptor), kind, is_pipe, reader })
    }

    fn always_ready(kind: InputKind, reader: Reader) -> Self {
        Self { owned: OwnedObject::always_signaled(), kind, is_pipe: false, reader }
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.as_object()
    }

    pub(crate) fn kind(&self) -> InputKind {
        self.kind
    }

    pub(crate) fn gives_lines(&self) -> bool {
        self.is_canonical() == Some(true)
    }

    /// `None` unless it is a terminal.
    fn is_canonical(&self) -> Option<bool> {
        let (fd, _) = self.object().fd().filter(|_| self.kind == InputKind::Terminal)?;
        Some(tcgetattr(fd).ok()?.local_modes.contains(LocalModes::ICANON))
    }

    pub(crate) fn discard_typed(&self) -> io::Result<()> {
        let Some((fd, _)) = self.object().fd() else { return Ok(()) };
        match retry_on_intr(|| tcflush(fd, QueueSelector::IFlush)) {
            // The terminal is lost to us, which the next read reports. Systems differ in the code.
            Err(Errno::IO | Errno::NXIO) => Ok(()),
            flushed => Ok(flushed?),
        }
    }

    pub(crate) fn hold(&self, is_held: bool, wakeups: &mut Wakeups) {
        match &self.reader {
            Reader::Plain(kept, _) => kept.hold(is_held, wakeups),
            Reader::Messages(messages) => messages.0.hold(is_held, wakeups),
            Reader::Stream(stream) => stream.0.hold(is_held, wakeups),
            Reader::ListeningSocket(_) | Reader::Null => {}
        }
    }

    pub(crate) fn try_read(&self, buffer: &mut [u8], wakeups: &mut Wakeups) -> io::Result<usize> {
        match (&self.reader, self.object().fd()) {
            (Reader::Plain(_, access), Some((fd, _))) => match access {
                Access::Polled => self.poll_and_read(fd, fd, buffer),
                Access::NonBlocking => Ok(retry_on_intr(|| rustix::io::read(fd, &mut *buffer))?),
                Access::PolledAndReadThrough(own) => self.poll_and_read(fd, own.as_fd(), buffer),
            },
            (Reader::Messages(messages), Some((fd, _))) => messages.try_read(fd, buffer, wakeups),
            (Reader::Stream(stream), Some((fd, _))) => stream.try_read(fd, buffer, wakeups),
            (Reader::ListeningSocket(fd), _) => {
                Ok(receive(fd.as_fd(), buffer, RecvFlags::empty())?)
            }
            _ => Ok(0),
        }
    }

    fn poll_and_read(
        &self,
        fd: BorrowedFd<'_>,
        own: BorrowedFd<'_>,
        buffer: &mut [u8],
    ) -> io::Result<usize> {
        loop {
            // Queued bytes settle it in one call. On macOS and FreeBSD a poll and the check for the
            // end take three, and FreeBSD's `select` costs more the higher the number is. A device
            // can count bytes and still block, as `/dev/bpf` does.
            let has_bytes: bool = self.is_pipe && ioctl_fionread(fd).is_ok_and(|queued| queued > 0);
            if !has_bytes && !descriptor::is_ready(fd, Direction::Read)? {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            if !has_bytes && self.is_pipe && os::is_at_fragile_end(fd)? {
                return Ok(0);
            }
            let length = self.most_without_blocking(fd).min(buffer.len());
            match rustix::io::read(own, &mut buffer[..length]) {
                Err(Errno::INTR) => {}
                // This is how a terminal says that its other side is closed.
                Err(Errno::IO) if has_hung_up(fd) => return Ok(0),
                result => return Ok(result?),
            }
        }
    }

    /// A raw terminal can be readable with fewer than `VMIN` bytes, and a read that asks for more
    /// than it has then waits for the rest.
    fn most_without_blocking(&self, fd: BorrowedFd<'_>) -> usize {
        let is_raw = self.is_canonical() == Some(false);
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
pub(super) fn has_hung_up(fd: BorrowedFd<'_>) -> bool {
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
    let _ = retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())));
    fds[0].revents()
}

fn receive(socket: BorrowedFd<'_>, buffer: &mut [u8], flags: RecvFlags) -> Result<usize, Errno> {
    recv(socket, buffer, flags | RecvFlags::DONTWAIT).map(|(length, _)| length)
}

/// Reports an error that a peek has found. On macOS and FreeBSD a peek leaves it in the socket, so
/// clear it there.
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
