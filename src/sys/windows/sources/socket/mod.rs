//! A socket, as one event for each direction.
//!
//! While a direction is watched, either its event is set or a poll is under way for it. Two polls
//! of one socket disturb each other, so there is at most one. A poll for one direction sets that
//! direction's event. One for both sets a third, and a job in the pool *relays* that.

mod afd;

use std::io;
use std::os::windows::io::{AsHandle, AsSocket, BorrowedHandle, OwnedHandle};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::task::Wake;

use self::afd::{Afd, PendingPoll, Started};
use super::Event;
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::windows::kernel;
use crate::sys::windows::kernel::handle::is_signaled;
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};
use crate::sys::windows::wait::pool::{Job, Sharing};
use crate::sys::{Deadline, Direction, Owner, Sleeper};

/// By direction.
#[derive(Clone)]
pub(crate) struct Socket([OwnedObject; 2]);

/// One direction, as waits and sets refer to it.
struct Side {
    polling: Arc<Polling>,
    direction: Direction,
    /// Keeps the socket open during every poll: a poll runs only for a watcher, which holds a
    /// `Side`.
    _owner: Owner,
}

struct Polling {
    afd: Afd,
    events: [OwnedHandle; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watchers: [usize; 2],
    pending: Option<Pending>,
    /// The event of a poll for both directions, once there has been one.
    both: Option<Event>,
}

struct Pending {
    poll: PendingPoll,
    wanted: [bool; 2],
    relay: Option<Job>,
}

impl Socket {
    pub(crate) fn new(shared: Arc<impl AsSocket + Send + Sync + 'static>) -> io::Result<Self> {
        // Waits only keep it alive, and never look inside.
        let socket = shared.as_socket();
        let owner = Arc::new(AssertUnwindSafe(shared.clone()));
        kernel::socket::set_nonblocking(socket)?;
        let events = [kernel::create_event(true)?, kernel::create_event(true)?];
        let polling = Arc::new(Polling { afd: Afd::new(socket)?, events, state: Mutex::default() });
        Ok(Self([Direction::Read, Direction::Write].map(|direction| {
            let polling = Arc::clone(&polling);
            let _owner = owner.clone();
            OwnedObject::filtered(Arc::new(Side { polling, direction, _owner }))
        })))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.0[Direction::Read as usize].object()
    }

    pub(crate) fn writable(&self) -> BorrowedObject<'_> {
        self.0[Direction::Write as usize].object()
    }
}

impl AsHandle for Side {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.polling.events[self.direction as usize].as_handle()
    }
}

impl Filter for Side {
    fn is_ready(&self) -> io::Result<bool> {
        let mut state = lock_if_alive(&self.polling.state)?;
        self.polling.end_poll(&mut state);
        self.poll_anew(&mut state)
    }

    fn is_ready_after_wake(&self) -> io::Result<bool> {
        let mut state = lock_if_alive(&self.polling.state)?;
        let wanted = state.pending.as_ref().map(|pending| pending.wanted);
        let is_ours = wanted.filter(|wanted| wanted[self.direction as usize]);
        // Leave a poll that is still pending alone. Cancelling it would set the event, and two
        // waiters would wake each other forever.
        if is_ours.is_some_and(|wanted| !is_signaled(self.polling.event_for(wanted, &state))) {
            return Ok(false);
        }
        // What an ended poll found may have been read since.
        self.polling.end_poll(&mut state);
        self.poll_anew(&mut state)
    }

    fn watch(&self) -> io::Result<()> {
        let mut state = lock_if_alive(&self.polling.state)?;
        state.watchers[self.direction as usize] += 1;
        if state.watchers[self.direction as usize] == 1 {
            self.polling.end_poll(&mut state);
            let started = self.polling.start_poll(&mut state);
            started.inspect_err(|_| state.watchers[self.direction as usize] -= 1)?;
        }
        Ok(())
    }

    fn unwatch(&self) {
        let mut state = lock(&self.polling.state);
        let at = self.direction as usize;
        state.watchers[at] -= 1;
        if state.watchers[at] == 0 && state.pending.as_ref().is_some_and(|poll| poll.wanted[at]) {
            self.polling.end_poll(&mut state);
            let _ = self.polling.start_poll(&mut state); // The other side will get the error.
        }
    }
}

impl Side {
    /// Call it only while no poll is under way.
    fn poll_anew(&self, state: &mut State) -> io::Result<bool> {
        let at = self.direction as usize;
        if state.watchers[at] > 0 {
            return Ok(self.polling.start_poll(state)?[at]);
        }
        let checked = self.polling.afd.check_now([at == 0, at == 1], self.as_handle());
        let _ = self.polling.start_poll(state); // The other side will get the error.
        Ok(checked?[at])
    }
}

impl Polling {
    fn event_for<'a>(&'a self, wanted: [bool; 2], state: &'a State) -> BorrowedHandle<'a> {
        match (wanted, &state.both) {
            ([true, true], Some(both)) => both.object().handle,
            ([_, write], _) => self.events[usize::from(write)].as_handle(),
        }
    }

    /// Returns false if its relay had failed.
    fn end_poll(&self, state: &mut State) -> bool {
        let Some(Pending { poll, wanted, relay }) = state.pending.take() else { return true };
        let relayed = relay.map_or(Ok(None), |mut relay| relay.stop());
        self.afd.end(poll, self.event_for(wanted, state));
        relayed.is_ok()
    }

    /// Call it only while no poll is under way. Returns which of the watched directions are ready.
    /// If this fails, their events are set, so that each watcher wakes and gets the error itself.
    fn start_poll(self: &Arc<Self>, state: &mut State) -> io::Result<[bool; 2]> {
        let watched = state.watchers.map(|watchers| watchers > 0);
        let ready = match watched {
            [false, false] => Ok([false; 2]),
            [true, true] => self.start_for_both(state),
            _ => self.start_for(watched, state),
        };
        ready.inspect_err(|_| self.set_events(watched))
    }

    fn start_for(&self, wanted: [bool; 2], state: &mut State) -> io::Result<[bool; 2]> {
        Ok(match self.afd.start(wanted, self.event_for(wanted, state))? {
            // It ended without naming a condition. Report ready: the caller's I/O will tell why.
            Started::Ended(ready) if ready == [false; 2] => wanted,
            Started::Ended(ready) => [0, 1].map(|at| ready[at] && wanted[at]),
            Started::Pending(poll) => {
                state.pending = Some(Pending { poll, wanted, relay: None });
                [false; 2]
            }
        })
    }

    fn start_for_both(self: &Arc<Self>, state: &mut State) -> io::Result<[bool; 2]> {
        let both = state.both.clone().map_or_else(Event::manual_reset, Ok)?;
        state.both = Some(both.clone());
        let ready = self.start_for([true; 2], state)?;
        if let Some(pending) = &mut state.pending {
            let relay = Sleeper::own(Arc::new(Relay(Arc::downgrade(self))).into());
            match Job::start(
                Arc::new(vec![both.owned]),
                Deadline::Never,
                relay,
                Sharing::WithoutTasks,
            ) {
                Ok(job) => pending.relay = Some(job),
                Err(error) => {
                    self.end_poll(state);
                    return Err(error);
                }
            }
            self.events.iter().try_for_each(|event| kernel::reset_event(event.as_handle()))?;
            return Ok(ready);
        }
        self.set_events(ready);
        match ready {
            [true, true] => Ok(ready),
            _ => self
                .start_for(ready.map(|is| !is), state)
                .map(|more| [0, 1].map(|at| ready[at] || more[at])),
        }
    }

    fn set_events(&self, which: [bool; 2]) {
        for (event, _) in self.events.iter().zip(which).filter(|(_, is_meant)| *is_meant) {
            let _ = kernel::set_event(event.as_handle()); // We made it, so this cannot fail.
        }
    }
}

/// Woken when a poll for both directions has ended.
struct Relay(Weak<Polling>);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let Some(polling) = self.0.upgrade() else { return };
        let mut state = lock(&polling.state);
        if polling.end_poll(&mut state) {
            let _ = polling.start_poll(&mut state); // The watchers will get the error.
        } else {
            polling.set_events([true; 2]);
        }
    }
}
