//! The registry of caught signals. A `Catcher` is the state behind one `Signals` and its clones.
//! All of them share one handler.

use std::collections::VecDeque;
use std::io;

use slab::Slab;

use crate::sys::contract::SignalHandler;
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::{self, Handler, Latch, Signal, Wakeups};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    catchers: Slab::new(),
    counts: [0; Signal::ALL.len()],
    is_exiting: false,
});

struct Registry {
    catchers: Slab<Record>,
    /// How many catchers each signal has.
    counts: [usize; Signal::ALL.len()],
    /// The exit is waiting for a reader, so shutdown signals are no longer caught.
    is_exiting: bool,
}

struct Record {
    wanted: Vec<Signal>,
    /// Oldest first, and each at most once.
    caught: VecDeque<Signal>,
    /// Raised exactly while `caught` is not empty.
    latch: Latch,
}

/// Catches signals until it is dropped.
pub(crate) struct Catcher(usize);

impl Catcher {
    /// Leaves out those that the process was told to ignore.
    pub(crate) fn new(signals: &[Signal]) -> io::Result<(Self, Latch)> {
        let wants = |signal: Signal| signals.contains(&signal) && !Handler::is_ignored(signal);
        let latch: Latch = Handler::prepare(deliver)?;
        // Deliver earlier signals first, so that the new catcher does not get them.
        Handler::deliver_pending();

        let mut registry = lock_if_alive(&REGISTRY)?;
        let record = Record { wanted: Vec::new(), caught: VecDeque::new(), latch: latch.clone() };
        let id: usize = registry.catchers.insert(record);
        for signal in Signal::ALL.into_iter().filter(|&signal| wants(signal)) {
            if registry.ends_the_exit(signal) {
                continue;
            }
            registry.catchers[id].wanted.push(signal);
            registry.counts[signal as usize] += 1;
            Handler::start(signal).inspect_err(|_| registry.remove(id))?;
        }
        Ok((Self(id), latch))
    }

    pub(crate) fn take(&self) -> Option<Signal> {
        Handler::deliver_pending();
        let mut registry = lock_if_alive(&REGISTRY).ok()?;
        let record = registry.catchers.get_mut(self.0)?;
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
            lock(&REGISTRY).remove(self.0);
        }
    }
}

/// From now on a shutdown signal ends the process. The program has finished, so nothing else would
/// act on one.
pub(super) fn stop_catching_shutdown() {
    let mut registry = lock(&REGISTRY);
    registry.is_exiting = true;
    for signal in Signal::SHUTDOWN {
        if !Handler::is_ignored(signal) {
            Handler::restore_default(signal);
        }
    }
}

impl Registry {
    fn ends_the_exit(&self, signal: Signal) -> bool {
        self.is_exiting && Signal::SHUTDOWN.contains(&signal)
    }

    fn remove(&mut self, id: usize) {
        for signal in self.catchers.remove(id).wanted {
            self.counts[signal as usize] -= 1;
            if self.counts[signal as usize] == 0 {
                Handler::stop(signal);
            }
        }
    }
}

fn deliver(signal: Signal, wakeups: &mut Wakeups) -> bool {
    let Ok(mut registry) = lock_if_alive(&REGISTRY) else { return false };
    if registry.ends_the_exit(signal) {
        return false;
    }
    for (_, record) in &mut registry.catchers {
        if record.wanted.contains(&signal) && !record.caught.contains(&signal) {
            record.caught.push_back(signal);
            record.latch.raise(wakeups);
        }
    }
    registry.counts[signal as usize] > 0
}
