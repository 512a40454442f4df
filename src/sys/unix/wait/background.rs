//! Waiting in the background: counters and the reactor make offers, and the first one wins.

use std::io;
use std::task::{Poll, Waker};

use super::list_wait::ListWait;
use super::object::{BorrowedObject, OwnedObject};
use super::reactor::Registration;
use crate::sys::contract::{AsObject, BackgroundWait, Finding, Object};
use crate::sys::unix::os::terms::Mask;
use crate::sys::{Deadline, Sleeper};

/// The tag of the wait's own deadline.
const TIMED_OUT: usize = usize::MAX;

pub(crate) struct Background {
    wait: ListWait,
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
        let mut wait = ListWait::new(Sleeper::task(waker));
        let mut registrations = Vec::new();
        let mut owned = Vec::new();
        let mut counters = 0;
        for (index, object) in objects.iter().map(AsObject::as_object).enumerate() {
            match object {
                BorrowedObject::Counter(_) => counters |= 1 << index,
                BorrowedObject::LateEvent(_) | BorrowedObject::Descriptor(..) => {
                    owned.push(object.to_owned_object()?)
                }
                BorrowedObject::Timer(_) | BorrowedObject::Foreign(_) => {}
            }
            if let Some(registration) = Registration::for_object(object, &wait.listener(), index)? {
                registrations.push(registration);
            }
        }
        if deadline != Deadline::Never {
            registrations.push(Registration::alarm(deadline, &wait.listener(), TIMED_OUT)?);
        }
        // Last, since this can take a signal, and nothing may fail after that.
        let ended = if wait.join(objects) { Poll::Ready(()) } else { Poll::Pending };
        Ok((Self { wait, registrations, _owned: owned, counters }, ended))
    }

    fn poll(&self, waker: &Waker) -> Poll<()> {
        self.wait.poll(Sleeper::task(waker))
    }

    fn stop(&mut self) -> io::Result<Option<(usize, Finding)>> {
        let winner = self.wait.stop();
        self.registrations.clear();
        Ok(winner?.filter(|&tag| tag != TIMED_OUT).map(|index| {
            (index, if self.counters & 1 << index != 0 { Finding::Taken } else { Finding::Hint })
        }))
    }

    fn give_back(&self, index: usize) -> io::Result<()> {
        self.wait.counter(index).map_or(Ok(()), |counter| counter.give_back())
    }
}
