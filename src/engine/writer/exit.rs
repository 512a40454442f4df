//! Writing what has been accepted when the program exits.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use slab::Slab;

use super::thread::{Shared, State};
use super::{NO_LOCK, Offset};
use crate::engine::catcher::stop_requests;
use crate::sys::contract::SignalHandler;
use crate::sys::sync::{LazyLock, Mutex, lock};
use crate::sys::{self, Deadline, Handler};

/// How long a reader that the program has given up on may make no progress.
const PATIENCE: Duration = Duration::from_secs(1);

/// How often the exit looks at the progress, and for a request to stop.
const TICK: Duration = Duration::from_millis(100);

/// The writers that have a thread, which are all that can have something to write.
static WRITERS: LazyLock<Mutex<Slab<Arc<Shared>>>> = LazyLock::new(Mutex::default);

/// The process that has registered the hook, or 0.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// While this lives, the exit waits for a writer.
pub(super) struct Covered(usize);

impl Covered {
    pub(super) fn new(shared: &Arc<Shared>) -> io::Result<Self> {
        let mut writers = lock(&WRITERS);
        if PROCESS.load(Relaxed) == 0 && !cfg!(all(test, loom)) {
            sys::at_exit(write_everything)?;
            PROCESS.store(std::process::id(), Relaxed);
        }
        Ok(Self(writers.insert(Arc::clone(shared))))
    }
}

impl Drop for Covered {
    fn drop(&mut self) {
        lock(&WRITERS).remove(self.0);
    }
}

/// A writer that had something to write when the exit began.
struct Unfinished {
    shared: Arc<Shared>,
    end: Offset,
    is_given_up: bool,
    progress: usize,
    patience: Deadline,
}

extern "C" fn write_everything() {
    // A forked child has a copy of its parent's queues. A DLL's hook runs with the threads dead.
    if PROCESS.load(Relaxed) != std::process::id() || sys::process_is_exiting() {
        return;
    }
    let count_requests = || {
        Handler::deliver_pending();
        stop_requests()
    };
    let requests = count_requests();
    let writers: Vec<Arc<Shared>> = lock(&WRITERS).iter().map(|(_, it)| Arc::clone(it)).collect();
    let mut left: Vec<Unfinished> = writers.into_iter().filter_map(Unfinished::begin).collect();
    while let Some(Unfinished { shared, end, .. }) = left.first() {
        let is_written = |state: &State| state.queue.ended >= *end;
        drop(shared.wait(lock(&shared.state), Deadline::after(TICK), is_written));
        left.retain_mut(Unfinished::goes_on);
        if count_requests() != requests {
            return;
        }
    }
}

impl Unfinished {
    fn begin(shared: Arc<Shared>) -> Option<Self> {
        let mut state = lock(&shared.state);
        if state.queue.is_empty() {
            return None;
        }
        let (end, is_given_up) = (state.queue.seal(), state.queue.is_given_up());
        drop(state);
        shared.is_exiting.store(true, Relaxed);
        // The writer's own thread may be waiting for std's lock, or be in a waker. If a second
        // thread is refused, that one is all we have, and it may never finish.
        let same = Arc::clone(&shared);
        let second = sys::spawn_at_exit("waitany-exit", move || {
            while lock(&same.state).queue.ended < end {
                same.write_one(NO_LOCK, end, None).run();
            }
        });
        let (progress, patience) = (shared.progress.load(Relaxed), Deadline::after(PATIENCE));
        Some(Self { shared, end, is_given_up: is_given_up || second.is_err(), progress, patience })
    }

    fn goes_on(&mut self) -> bool {
        let progress = self.shared.progress.load(Relaxed);
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.patience = Deadline::after(PATIENCE);
        }
        let has_stalled = self.is_given_up && self.patience.has_passed();
        lock(&self.shared.state).queue.ended < self.end && !has_stalled
    }
}
