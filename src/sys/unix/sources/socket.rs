use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::sockopt::socket_type;

use crate::sys::Direction;
use crate::sys::error::not_a_socket;
use crate::sys::unix::wait::descriptor::Descriptor;
use crate::sys::unix::wait::object::BorrowedObject;

#[derive(Clone)]
pub(crate) struct Socket(Arc<Descriptor>);

impl Socket {
    pub(crate) fn new(socket: Arc<impl AsFd + Send + Sync + 'static>) -> io::Result<Self> {
        let socket = Descriptor::new(socket);
        match socket_type(&socket) {
            Err(Errno::NOTSOCK) => return Err(not_a_socket(Errno::NOTSOCK.into())),
            other => other?,
        };
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(Self(Arc::new(socket)))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject::Descriptor(&self.0, Direction::Read)
    }

    pub(crate) fn writable(&self) -> BorrowedObject<'_> {
        BorrowedObject::Descriptor(&self.0, Direction::Write)
    }
}
