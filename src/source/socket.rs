use std::io;
use std::sync::Arc;

use crate::handle::Handle;
use crate::sys;

/// A socket to wait for. It is signaled while a read or an accept would not block: it has data, a
/// connection, end of file or an error. [`writable`](Self::writable) is the other direction.
///
/// Both are level-triggered, and a wait consumes nothing. Do the I/O through
/// [`get_ref`](Self::get_ref), and expect [`WouldBlock`](io::ErrorKind::WouldBlock) now and then.
/// `T` can be a `TcpStream`, a `TcpListener`, a `UdpSocket`, one of std's Unix sockets, or any
/// other socket that implements `AsSocket` on Windows, or `AsFd` on Unix.
///
/// Clones refer to the same socket, and a set or a pending wait keeps it open too. So to close it,
/// remove it from its sets and drop it.
///
/// Windows lets only one party poll a socket. So make one `Socket` for each and clone that, and do
/// not wait for one that tokio or mio polls, even through `try_clone`: either side can hang. Also,
/// when processes share a listener on Windows, the `accept` that loses the race may block.
///
/// # Examples
///
/// ```
/// use std::io::{Read, Write};
/// use std::net::{TcpListener, TcpStream};
/// use waitany::Socket;
///
/// let listener = Socket::new(TcpListener::bind("127.0.0.1:0")?)?;
/// let mut client = TcpStream::connect(listener.get_ref().local_addr()?)?;
/// client.write_all(b"!")?;
///
/// listener.wait(None)?;
/// let connection = Socket::new(listener.get_ref().accept()?.0)?;
/// connection.wait(None)?;
/// assert_eq!(connection.get_ref().read(&mut [0; 8])?, 1);
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "WSAEventSelect", alias = "WSAPoll", alias = "AsyncFd")]
pub struct Socket<T> {
    inner: sys::Socket,
    socket: Arc<T>,
}

source!(Socket<T>, "a read or an accept would not block");

/// The bound is a parameter because rustdoc would show the name of an alias.
macro_rules! constructor {
    ($bound:path) => {
        impl<T: $bound + Send + Sync + 'static> Socket<T> {
            /// Takes ownership of a socket, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// - [`InvalidInput`](io::ErrorKind::InvalidInput) if it is not a socket.
            /// - The OS error if a handle cannot be created.
            pub fn new(socket: T) -> io::Result<Self> {
                let socket = Arc::new(socket);
                Ok(Self { inner: sys::Socket::new(Arc::clone(&socket))?, socket })
            }
        }
    };
}

#[cfg(windows)]
constructor!(std::os::windows::io::AsSocket);
#[cfg(unix)]
constructor!(std::os::fd::AsFd);

impl<T> Socket<T> {
    /// Returns the socket, to read, write or accept. std's sockets do those through a shared
    /// reference.
    #[must_use]
    pub fn get_ref(&self) -> &T {
        &self.socket
    }

    /// Returns a handle that is signaled while a write would not block, and once a connect has
    /// succeeded or failed.
    ///
    /// A socket is writable nearly all the time, so list this only while you have unsent data. It
    /// is not equal to [`handle`](crate::Waitable::handle).
    ///
    /// ```
    /// use std::net::UdpSocket;
    /// use waitany::{Socket, Waitable, wait_for_handles};
    ///
    /// let socket = Socket::new(UdpSocket::bind("127.0.0.1:0")?)?;
    /// let first = wait_for_handles(&[socket.handle(), socket.writable()], None)?;
    /// assert!(first.is_some_and(|first| first.is(&socket.writable())));
    /// # std::io::Result::Ok(())
    /// ```
    #[must_use]
    pub fn writable(&self) -> Handle<'_> {
        Handle::new(self.inner.writable())
    }
}

impl<T> Clone for Socket<T> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), socket: Arc::clone(&self.socket) }
    }
}
