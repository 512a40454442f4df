//! Waiting in the background: a claim that the counters and the reactor compete for.

use std::io;
use std::task::{Poll, Waker};

use super::object::{Held, Target};
use super::reactor::Registration;
use super::waiter::Enrolment;
use crate::sys::Deadline;
use crate::sys::contract::{AsTarget, BackgroundWait, Finding, Object};
use crate::sys::unix::os::terms::Mask;
use crate::sys::wakeups::Sleeper;

/// The tag of the wait's own deadline.
const TIMED_OUT: usize = usize::MAX;

pub(crate) struct Background {
    enrolment: Enrolment,
    registrations: Vec<Registration>,
    /// Keeps our own sources alive if the wait is forgotten. A foreign descriptor is watched by
    /// its number alone, so that a wait costs no descriptor.
    _held: Vec<Held>,
    /// The targets that are events or semaphores, whose offers need no confirming.
    counters: Mask,
}

impl BackgroundWait for Background {
    type Screened = ();

    fn screen(_: &[impl AsTarget]) -> io::Result<()> {
        Ok(())
    }

    fn start(
        targets: &[impl AsTarget],
        (): (),
        deadline: Deadline,
        waker: &Waker,
    ) -> io::Result<(Self, Poll<()>)> {
        let mut enrolment = Enrolment::new(Sleeper::task(waker));
        let (mut registrations, mut held, mut counters) = (Vec::new(), Vec::new(), 0);
        for (index, target) in targets.iter().map(AsTarget::as_target).enumerate() {
            match target {
                Target::Counter(_) => counters |= 1 << index,
                Target::Flag(_) | Target::Descriptor(..) => held.push(target.hold()?),
                Target::Timer(_) | Target::Foreign(_) => {}
            }
            registrations.extend(Registration::for_target(target, &enrolment.listener(), index)?);
        }
        if deadline != Deadline::Never {
            registrations.push(Registration::alarm(deadline, &enrolment.listener(), TIMED_OUT)?);
        }
        // Last, since this can take a signal, and nothing may fail after that.
        let ended = if enrolment.join(targets) { Poll::Ready(()) } else { Poll::Pending };
        Ok((Self { enrolment, registrations, _held: held, counters }, ended))
    }

    fn poll(&self, waker: &Waker) -> Poll<()> {
        self.enrolment.poll(Sleeper::task(waker))
    }

    fn stop(&mut self) -> io::Result<Option<(usize, Finding)>> {
        let winner = self.enrolment.stop();
        self.registrations.clear();
        Ok(winner?.filter(|&tag| tag != TIMED_OUT).map(|index| {
            (index, if self.counters & 1 << index != 0 { Finding::Taken } else { Finding::Hint })
        }))
    }

    fn give_back(&self, index: usize) -> io::Result<()> {
        self.enrolment.counter(index).map_or(Ok(()), |counter| counter.give_back())
    }
}
