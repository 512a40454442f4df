//! Who catches which signals. All `Signals` share this registry, and one handler.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys::contract::{CatcherId, SignalHandler};
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::{self, Handler, Latch, Raiser, Signal, Wakeups};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    last_id: 0,
    catchers: BTreeMap::new(),
    by_signal: [const { BTreeSet::new() }; Signal::ALL.len()],
});

static STOP_REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// How many requests to stop have been caught.
pub(super) fn stop_requests() -> usize {
    STOP_REQUESTS.load(Relaxed)
}

struct Registry {
    last_id: CatcherId,
    catchers: BTreeMap<CatcherId, Record>,
    by_signal: [BTreeSet<CatcherId>; Signal::ALL.len()],
}

struct Record {
    /// Oldest first, and each at most once.
    caught: VecDeque<Signal>,
    /// Raised exactly while `caught` is not empty.
    latch: Latch,
}

/// Catches signals until it is dropped.
pub(crate) struct Catcher(CatcherId);

impl Catcher {
    /// Leaves out those that the process was told to ignore.
    pub(crate) fn new(signals: &[Signal]) -> io::Result<(Self, Latch)> {
        let wants = |signal: Signal| signals.contains(&signal) && !Handler::is_ignored(signal);
        Handler::prepare(deliver)?;
        let latch = Latch::new(Raiser::Handler)?;
        // Hand out earlier signals first, so that the new catcher does not get them.
        Handler::deliver_pending();

        let mut registry = lock_if_alive(&REGISTRY)?;
        let too_many = || io::Error::other("this process has made too many catchers to count");
        let id = registry.last_id.checked_add(1).ok_or_else(too_many)?;
        registry.last_id = id;
        registry.catchers.insert(id, Record { caught: VecDeque::new(), latch: latch.clone() });
        for signal in Signal::ALL.into_iter().filter(|&signal| wants(signal)) {
            registry.by_signal[signal as usize].insert(id);
            Handler::start(signal, id).inspect_err(|_| registry.remove(id))?;
        }
        Ok((Self(id), latch))
    }

    pub(crate) fn take(&self) -> Option<Signal> {
        Handler::deliver_pending();
        let mut registry = lock_if_alive(&REGISTRY).ok()?;
        let record = registry.catchers.get_mut(&self.0)?;
        let signal = record.caught.pop_front()?;
        if record.caught.is_empty() {
            record.latch.clear();
        }
        Some(signal)
    }
}

impl Drop for Catcher {
    fn drop(&mut self) {
        if !sys::process_is_exiting() {
            // A request to stop counts as caught, even if no wait has seen it.
            Handler::deliver_pending();
            lock(&REGISTRY).remove(self.0);
        }
    }
}

impl Registry {
    fn remove(&mut self, id: CatcherId) {
        self.catchers.remove(&id);
        for signal in Signal::ALL {
            let catchers = &mut self.by_signal[signal as usize];
            if catchers.remove(&id) {
                Handler::stop(signal, catchers.last().copied());
            }
        }
    }
}

fn deliver(signal: Signal, wakeups: &mut Wakeups) -> bool {
    let Ok(mut registry) = lock_if_alive(&REGISTRY) else { return false };
    let Registry { catchers, by_signal, .. } = &mut *registry;
    let wanted_by = &by_signal[signal as usize];
    if !wanted_by.is_empty() && Signal::STOP_REQUESTS.contains(&signal) {
        STOP_REQUESTS.fetch_add(1, Relaxed);
    }
    for (id, record) in catchers {
        if wanted_by.contains(id) && !record.caught.contains(&signal) {
            record.caught.push_back(signal);
            record.latch.raise(wakeups);
        }
    }
    !wanted_by.is_empty()
}
