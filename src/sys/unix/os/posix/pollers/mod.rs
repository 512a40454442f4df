//! The two pollers. Each has its sockets in a kqueue, and gives the rest to `select`.

mod reactor;
mod set;

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;

pub(crate) use self::reactor::OneShotPoller;
pub(crate) use self::set::Poller;
use super::Notifier;
use super::kqueue::Queue;
use crate::sys::Direction;
use crate::sys::unix::os::terms::Directions;

/// Puts a socket into the queue, which is made for the first one. False for any other descriptor,
/// and if the system refuses: `select` can watch a socket too.
fn enqueue(
    queue: &mut Option<Arc<Queue>>,
    fd: RawFd,
    wanted: Directions,
    is_one_shot: bool,
) -> bool {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the kernel checks the number, and fills in `status` if it succeeds.
    let is_socket = unsafe {
        libc::fstat(fd, status.as_mut_ptr()) == 0
            && status.assume_init().st_mode & libc::S_IFMT == libc::S_IFSOCK
    };
    if is_socket && queue.is_none() {
        *queue = Queue::new().ok().map(Arc::new);
    }
    is_socket && queue.as_ref().is_some_and(|queue| queue.watch(fd, wanted, is_one_shot).is_ok())
}

/// What `select` is to watch: `wanted`, and a poller's own descriptors.
fn requests(
    wanted: impl Iterator<Item = (RawFd, Directions)> + Clone,
    queue: Option<&Queue>,
    notifier: Option<&Notifier>,
) -> impl Iterator<Item = (RawFd, Direction)> + Clone {
    let own = [queue.map(AsFd::as_fd), notifier.map(AsFd::as_fd)];
    let own = own.map(|fd| Some((fd?.as_raw_fd(), [true, false])));
    wanted.chain(own.into_iter().flatten()).flat_map(|(fd, directions)| {
        let is_wanted = move |direction: &Direction| directions[*direction as usize];
        Direction::BOTH.into_iter().filter(is_wanted).map(move |direction| (fd, direction))
    })
}
