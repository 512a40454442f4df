//! Who catches which signals. `CtrlC` and `Signals` share this registry, and one handler.

use std::collections::VecDeque;
use std::io;

use slab::Slab;

use crate::sys::contract::SignalHandler;
use crate::sys::sync::{Mutex, lock, lock_if_alive};
use crate::sys::{self, Handler, Latch, Signal, Wakeups};

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { catchers: Slab::new(), counts: [0; Signal::ALL.len()] });

struct Registry {
    catchers: Slab<Record>,
    /// How many catchers want each signal.
    counts: [usize; Signal::ALL.len()],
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
    /// Catches Ctrl-C and its like, even where the process was told to ignore them.
    pub(crate) fn for_interrupts() -> io::Result<(Self, Latch)> {
        Self::new(|signal| Handler::INTERRUPTS.contains(&signal))
    }

    /// Leaves out those that the process was told to ignore.
    pub(crate) fn for_signals(signals: &[Signal]) -> io::Result<(Self, Latch)> {
        Self::new(|signal| signals.contains(&signal) && !Handler::is_ignored(signal))
    }

    fn new(wants: impl Fn(Signal) -> bool) -> io::Result<(Self, Latch)> {
        Handler::prepare(deliver)?;
        let latch = Latch::new()?;
        // What came before this catcher is not for it.
        Handler::deliver_pending();

        let mut registry = lock_if_alive(&REGISTRY)?;
        let record = Record { wanted: Vec::new(), caught: VecDeque::new(), latch: latch.clone() };
        let id = registry.catchers.insert(record);
        for signal in Signal::ALL.into_iter().filter(|&signal| wants(signal)) {
            Handler::start(signal).inspect_err(|_| registry.remove(id))?;
            registry.counts[signal as usize] += 1;
            registry.catchers[id].wanted.push(signal);
        }
        Ok((Self(id), latch))
    }

    pub(crate) fn take(&self) -> Option<Signal> {
        Handler::deliver_pending();
        let record = &mut lock_if_alive(&REGISTRY).ok()?.catchers[self.0];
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
            // A set may still list the latch, which must show what has come so far.
            Handler::deliver_pending();
            lock(&REGISTRY).remove(self.0);
        }
    }
}

impl Registry {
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
    for (_, record) in &mut registry.catchers {
        if record.wanted.contains(&signal) && !record.caught.contains(&signal) {
            record.caught.push_back(signal);
            record.latch.raise(wakeups);
        }
    }
    registry.counts[signal as usize] > 0
}
