//! The one thread that watches descriptors and deadlines for all async waits.
//!
//! What it offers is only ever a hint, which the woken task confirms.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, mem};

use rustix::io::Errno;
use slab::Slab;

use super::object::BorrowedObject;
use super::queue::{Listener, Offer, Ticket, WaitQueue};
use super::timer::Subscription;
use crate::sys::deadline::IDLE_LIFE;
use crate::sys::sync::{LazyLock, Mutex, lock};
use crate::sys::unix::os::terms::{Directions, NEITHER};
use crate::sys::unix::os::{OneShotPoller, thread};
use crate::sys::{Deadline, Direction, Wakeups};

/// `Some` while the thread runs.
static REACTOR: LazyLock<Mutex<Option<Reactor>>> = LazyLock::new(Mutex::default);

/// A wait that starts this soon after the last one has ended leaves the idle timer alone. Setting
/// and clearing that for each wait would add a tenth to its cost.
const IDLE_CHECK_DELAY: Duration = Duration::from_millis(10);

/// A listener, and the tag to offer it.
type Recipient = (Arc<dyn Listener>, usize);

/// Each new reactor has a new number, so it can ignore the registrations of one that failed.
type Generation = usize;

struct Reactor {
    generation: Generation,
    poller: Arc<OneShotPoller>,
    /// When the poller is set to wake the thread.
    wake_at: Deadline,
    watches: HashMap<RawFd, WatchedFd>,
    alarms: Slab<(Deadline, Recipient)>,
    /// The alarms that have not rung since they were last moved.
    schedule: BTreeSet<(Deadline, usize)>,
    /// When the thread ends, if it has neither watches nor alarms.
    idle_until: Deadline,
    /// When the thread first checks whether it is still idle.
    idle_check: Option<Deadline>,
}

/// One descriptor, which the poller takes only once however many wait for it.
struct WatchedFd {
    queues: [WaitQueue<Recipient>; 2],
    /// Its registrations, those that have had their offer included.
    users: usize,
}

/// One offer that the reactor owes a listener. Dropping this cancels it.
pub(crate) struct Registration {
    generation: Generation,
    target: Target,
    subscription: Option<Subscription>,
}

enum Target {
    Descriptor(RawFd, Direction, Ticket),
    Alarm(usize),
}

impl Registration {
    /// For when the object's descriptor is ready, or its timer is due. `None` if it has neither.
    pub(crate) fn for_object(
        object: BorrowedObject<'_>,
        listener: &Arc<dyn Listener>,
        tag: usize,
    ) -> io::Result<Option<Self>> {
        if let Some((fd, direction)) = object.fd() {
            let fd = fd.as_raw_fd();
            let recipient = (Arc::clone(listener), tag);
            return Self::new(|reactor| {
                Ok(Target::Descriptor(fd, direction, reactor.watch(fd, direction, recipient)?))
            })
            .map(Some);
        }
        let Some(timer) = object.timer() else { return Ok(None) };
        let mut registration = Self::alarm(Deadline::Never, listener, tag)?;
        if let Target::Alarm(alarm) = registration.target {
            let generation = registration.generation;
            let subscriber = move |due, _: &mut Wakeups| move_alarm(generation, alarm, due);
            registration.subscription = Some(timer.subscribe(subscriber));
        }
        Ok(Some(registration))
    }

    pub(crate) fn alarm(
        due: Deadline,
        listener: &Arc<dyn Listener>,
        tag: usize,
    ) -> io::Result<Self> {
        Self::new(|reactor| {
            let alarm = reactor.alarms.insert((due, (Arc::clone(listener), tag)));
            reactor.schedule.insert((due, alarm));
            Ok(Target::Alarm(alarm))
        })
    }

    fn new(add: impl FnOnce(&mut Reactor) -> io::Result<Target>) -> io::Result<Self> {
        let mut running = lock(&REACTOR);
        let reactor = match &mut *running {
            Some(reactor) => reactor,
            stopped => stopped.insert(Reactor::start()?),
        };
        let target = add(reactor);
        reactor.update_wake();
        Ok(Self { generation: reactor.generation, target: target?, subscription: None })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // First, so that the timer cannot move an alarm whose number has been used again.
        self.subscription = None;
        change(self.generation, |reactor| {
            match self.target {
                Target::Descriptor(fd, direction, ticket) => reactor.unwatch(fd, direction, ticket),
                Target::Alarm(alarm) => {
                    let (due, _) = reactor.alarms.remove(alarm);
                    reactor.schedule.remove(&(due, alarm));
                }
            }
            if reactor.is_idle() {
                reactor.idle_until = Deadline::after(IDLE_LIFE);
                reactor.idle_check.get_or_insert_with(|| Deadline::after(IDLE_CHECK_DELAY));
            }
        });
    }
}

/// The alarm rings at `due`, even if it has rung before.
fn move_alarm(generation: Generation, alarm: usize, due: Deadline) {
    change(generation, |reactor| {
        let before = mem::replace(&mut reactor.alarms[alarm].0, due);
        reactor.schedule.remove(&(before, alarm));
        reactor.schedule.insert((due, alarm));
    });
}

fn change(generation: Generation, act: impl FnOnce(&mut Reactor)) {
    if let Some(reactor) = lock(&REACTOR).as_mut().filter(|it| it.generation == generation) {
        act(reactor);
        reactor.update_wake();
    }
}

impl Reactor {
    fn start() -> io::Result<Self> {
        static GENERATIONS: AtomicUsize = AtomicUsize::new(0);

        let poller = Arc::new(OneShotPoller::new()?);
        let threads_poller = Arc::clone(&poller);
        thread::spawn("waitany-reactor", move || run(&threads_poller))?;
        Ok(Self {
            generation: GENERATIONS.fetch_add(1, Ordering::Relaxed),
            poller,
            wake_at: Deadline::Never,
            watches: HashMap::new(),
            alarms: Slab::new(),
            schedule: BTreeSet::new(),
            idle_until: Deadline::after(IDLE_LIFE),
            idle_check: None,
        })
    }

    fn is_idle(&self) -> bool {
        self.watches.is_empty() && self.alarms.is_empty()
    }

    fn watch(
        &mut self,
        fd: RawFd,
        direction: Direction,
        recipient: Recipient,
    ) -> io::Result<Ticket> {
        let mut wanted = self.watches.get(&fd).map_or(NEITHER, WatchedFd::wanted);
        wanted[direction as usize] = true;
        // Even if it is wanted already: a forgotten wait's number may be another file's by now.
        self.poller.arm(fd, wanted)?;
        let new = || WatchedFd { queues: [WaitQueue::new(), WaitQueue::new()], users: 0 };
        let watch = self.watches.entry(fd).or_insert_with(new);
        watch.users += 1;
        Ok(watch.queues[direction as usize].join(recipient))
    }

    fn unwatch(&mut self, fd: RawFd, direction: Direction, ticket: Ticket) {
        let Entry::Occupied(mut entry) = self.watches.entry(fd) else { return };
        let watch = entry.get_mut();
        let was_queued = watch.queues[direction as usize].leave(ticket).is_some();
        // An offer usually means that the descriptor has fired, and so is disarmed. But the offer
        // may come from an older event, and leave it armed. That does harm only with a poller that
        // keeps armed files open.
        if watch.wanted() == NEITHER && (was_queued || OneShotPoller::KEEPS_FILES_OPEN) {
            self.poller.disarm(fd);
        }
        watch.users -= 1;
        if watch.users == 0 {
            entry.remove();
        }
    }

    fn update_wake(&mut self) {
        let due = match self.schedule.first() {
            Some(&(due, _)) => due,
            None if self.is_idle() => self.idle_until,
            None => Deadline::Never,
        };
        let due = due.min(self.idle_check.unwrap_or(Deadline::Never));
        if due != self.wake_at {
            self.wake_at = due;
            self.poller.wake_at(due);
        }
    }

    fn dispatch(&mut self, events: &[(RawFd, Directions)], wakeups: &mut Wakeups) {
        for &(fd, ready) in events {
            let Some(watch) = self.watches.get_mut(&fd) else { continue };
            watch.tell(ready, Offer::News, wakeups);
            if watch.wanted() != NEITHER && self.poller.arm(fd, watch.wanted()).is_err() {
                // They will register again, and get the error themselves.
                watch.tell([true; 2], Offer::News, wakeups);
            }
        }
        while let Some(&(_, alarm)) = self.schedule.first().filter(|(due, _)| due.has_passed()) {
            self.schedule.pop_first();
            let (_, (listener, tag)) = &self.alarms[alarm];
            listener.offer(*tag, Offer::News, wakeups);
        }
        self.idle_check.take_if(|check| check.has_passed());
        self.update_wake();
    }

    /// Ends every wait with the error.
    fn fail(mut self, error: &io::Error) {
        let error = Errno::from_io_error(error).unwrap_or(Errno::IO);
        let offer = Offer::Failure(error);
        let mut wakeups = Wakeups::default();
        for watch in self.watches.values_mut() {
            watch.tell([true; 2], offer, &mut wakeups);
        }
        for (_, (listener, tag)) in self.alarms.drain() {
            listener.offer(tag, offer, &mut wakeups);
        }
        // Other code has closed one of its descriptors, whose number may be another file's by now.
        if matches!(error, Errno::BADF | Errno::INVAL) {
            mem::forget(self.poller);
        }
        wakeups.run();
    }
}

impl WatchedFd {
    fn wanted(&self) -> Directions {
        self.queues.each_ref().map(|queue| !queue.is_empty())
    }

    fn tell(&mut self, ready: Directions, offer: Offer, wakeups: &mut Wakeups) {
        for (queue, _) in self.queues.iter_mut().zip(ready).filter(|(_, ready)| *ready) {
            while let Some((listener, tag)) = queue.pop() {
                listener.offer(tag, offer, wakeups);
            }
        }
    }
}

fn run(poller: &OneShotPoller) {
    let mut events = Vec::new();
    loop {
        events.clear();
        if let Err(error) = poller.wait(&mut events) {
            let failed = lock(&REACTOR).take();
            if let Some(reactor) = failed {
                reactor.fail(&error);
            }
            return;
        }
        let mut running = lock(&REACTOR);
        running.take_if(|reactor| reactor.is_idle() && reactor.idle_until.has_passed());
        let Some(reactor) = &mut *running else { return };
        let mut wakeups = Wakeups::default();
        reactor.dispatch(&events, &mut wakeups);
        drop(running);
        wakeups.run();
    }
}
