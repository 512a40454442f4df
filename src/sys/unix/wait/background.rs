//! Waiting in the background: a claim that the counters and the reactor compete for.

use std::io;
use std::task::{Poll, Waker};

use super::object::{BorrowedObject, OwnedObject};
use super::reactor::Registration;
use super::waiter::Waiter;
use crate::sys::Deadline;
use crate::sys::contract::{AsObject, BackgroundWait, Finding, Object};
use crate::sys::unix::os::terms::Mask;
use crate::sys::wakeups::Sleeper;

/// The tag of the wait's own deadline.
const TIMED_OUT: usize = usize::MAX;

pub(crate) struct Background {
    waiter: Waiter,
    registrations: Vec<Registration>,
    /// Keeps our own sources alive if the wait is forgotten. A foreign descriptor is watched by
    /// its number alone, so that a wait costs no descriptor.
    _owned: Vec<OwnedObject>,
    /// The objects that are events or semaphores, whose offers need no confirming.
    counters: Mask,
}

impl BackgroundWait for Background {
    type Screened = ();

    fn screen(_: &[impl AsObject]) -> io::Result<()> {
        Ok(())
    }

    fn start(
        objects: &[impl AsObject],
        (): (),
        deadline: Deadline,
        waker: &Waker,
    ) -> io::Result<(Self, Poll<()>)> {
        let mut waiter = Waiter::new(Sleeper::task(waker));
        let (mut registrations, mut owned, mut counters) = (Vec::new(), Vec::new(), 0);
        for (index, object) in objects.iter().map(AsObject::as_object).enumerate() {
            match object {
                BorrowedObject::Counter(_) => counters |= 1 << index,
                BorrowedObject::Flag(_) | BorrowedObject::Descriptor(..) => {
                    owned.push(object.to_owned_object()?)
                }
                BorrowedObject::Timer(_) | BorrowedObject::Foreign(_) => {}
            }
            registrations.extend(Registration::for_object(object, &waiter.listener(), index)?);
        }
        if deadline != Deadline::Never {
            registrations.push(Registration::alarm(deadline, &waiter.listener(), TIMED_OUT)?);
        }
        // Last, since this can take a signal, and nothing may fail after that.
        let ended = if waiter.join(objects) { Poll::Ready(()) } else { Poll::Pending };
        Ok((Self { waiter, registrations, _owned: owned, counters }, ended))
    }

    fn poll(&self, waker: &Waker) -> Poll<()> {
        self.waiter.poll(Sleeper::task(waker))
    }

    fn stop(&mut self) -> io::Result<Option<(usize, Finding)>> {
        let winner = self.waiter.stop();
        self.registrations.clear();
        Ok(winner?.filter(|&tag| tag != TIMED_OUT).map(|index| {
            (index, if self.counters & 1 << index != 0 { Finding::Taken } else { Finding::Hint })
        }))
    }

    fn give_back(&self, index: usize) -> io::Result<()> {
        self.waiter.counter(index).map_or(Ok(()), |counter| counter.give_back())
    }
}
