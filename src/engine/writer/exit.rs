//! Writing the queued bytes when the program exits.
//!
//! The exiting thread only waits. It could not time out inside a write, and a write could raise
//! `SIGPIPE` on it.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use slab::Slab;

use super::thread::{ExitRecord, Shared, State};
use super::{NO_LOCK, Offset};
use crate::engine::catcher::stop_catching_shutdown;
use crate::sys::deadline::Limit;
use crate::sys::sync::{LazyLock, Mutex, lock, lock_if_alive};
use crate::sys::{self, Deadline};

/// The queues that have a thread. No other can hold any bytes.
static QUEUES: LazyLock<Mutex<Slab<Arc<Shared>>>> = LazyLock::new(Mutex::default);

/// The process that has started those threads, or 0.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// When the exit began. Its timeouts count from then.
static START: OnceLock<Instant> = OnceLock::new();

static HAS_HOOK_RUN: AtomicBool = AtomicBool::new(false);

/// Registers the exit hook, unless that has been done.
pub(super) fn register_hook() -> io::Result<()> {
    static IS_REGISTERED: LazyLock<Mutex<bool>> = LazyLock::new(Mutex::default);

    let mut is_registered = lock_if_alive(&IS_REGISTERED)?;
    if !*is_registered && !cfg!(all(test, loom)) {
        sys::at_exit(hook)?;
        *is_registered = true;
    }
    Ok(())
}

/// While this lives, the exit waits for its queue.
pub(super) struct Registration(usize);

impl Registration {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        PROCESS.store(std::process::id(), SeqCst);
        Self(lock(&QUEUES).insert(Arc::clone(shared)))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&QUEUES).remove(self.0);
    }
}

extern "C" fn hook() {
    // A forked child has a copy of its parent's queues. A DLL's hook runs with the threads dead.
    let is_forked: bool = ![0, std::process::id()].contains(&PROCESS.load(SeqCst));
    if is_forked || sys::process_is_exiting() {
        return;
    }
    let queues: Vec<Arc<Shared>> = lock(&QUEUES).iter().map(|(_, it)| Arc::clone(it)).collect();
    finish(&queues, *START.get_or_init(Instant::now));
    HAS_HOOK_RUN.store(true, SeqCst);
}

/// Follows each accepted write. Nothing would wait for one that a later exit hook makes, so that
/// write does the waiting itself.
pub(super) fn finish_if_hook_has_run(shared: &Arc<Shared>) {
    if HAS_HOOK_RUN.load(SeqCst) {
        finish(std::slice::from_ref(shared), *START.get_or_init(Instant::now));
    }
}

/// Blocks until each outlet has written what it has accepted so far, or its timeout has passed.
pub(super) fn finish(queues: &[Arc<Shared>], start: Instant) {
    let unfinished: Vec<Unfinished<'_>> =
        queues.iter().filter_map(|shared| Unfinished::of(shared, start)).collect();
    if unfinished.is_empty() {
        return;
    }
    if !cfg!(all(test, loom)) {
        stop_catching_shutdown();
    }
    // All threads start before the first wait, so that the timeouts run side by side.
    let threads: Vec<io::Result<()>> = unfinished.iter().map(Unfinished::start_thread).collect();
    for (queue, thread) in unfinished.iter().zip(threads) {
        for (outlet, record) in queue.outlets.iter().enumerate() {
            // The queue's own thread may never get std's lock, and then a wait would never end.
            if thread.is_err() && record.timeout == Limit::Infinite {
                write_up_to(queue.shared, record.last_write);
            }
            queue.wait_for(outlet, start);
        }
    }
}

/// A queue that the exit has to wait for.
struct Unfinished<'a> {
    shared: &'a Arc<Shared>,
    end: Offset,
    /// As they were when the exit began.
    outlets: Vec<ExitRecord>,
}

impl<'a> Unfinished<'a> {
    fn of(shared: &'a Arc<Shared>, start: Instant) -> Option<Self> {
        let mut state = lock(&shared.state);
        let needs_waiting = |outlet: &ExitRecord| {
            state.queue.ended < outlet.last_write
                && !outlet.timeout.counted_from(start).has_passed()
        };
        if !state.outlets.iter().any(needs_waiting) {
            return None;
        }
        Some(Self { shared, end: state.queue.seal(), outlets: state.outlets.clone() })
    }

    /// The queue's own thread may be waiting for std's lock, or be running a waker.
    fn start_thread(&self) -> io::Result<()> {
        let shared: Arc<Shared> = Arc::clone(self.shared);
        let end: Offset = self.end;
        sys::spawn_even_at_exit("waitany-exit", move || write_up_to(&shared, end))
    }

    fn wait_for(&self, outlet: usize, start: Instant) {
        let is_written = |state: &State| state.queue.ended >= self.outlets[outlet].last_write;
        let mut state = lock(&self.shared.state);
        loop {
            let timeout: Limit = state.outlets[outlet].timeout;
            let deadline: Deadline = timeout.counted_from(start);
            if is_written(&state) || deadline.has_passed() {
                return;
            }
            let has_news = |it: &State| is_written(it) || it.outlets[outlet].timeout != timeout;
            state = self.shared.wait(state, deadline, has_news);
        }
    }
}

fn write_up_to(shared: &Shared, end: Offset) {
    while lock(&shared.state).queue.ended < end {
        shared.write_one(NO_LOCK, end, None).run();
    }
}
