//! Which of our hooks each thread is in. An earlier handler can call ours, which must not call it
//! again. A thread-local will not do: its first use may allocate.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// More threads than this in one signal's handlers at the same moment go unrecorded.
const THREADS: usize = 64;

pub(super) struct Visits([Visitor; THREADS]);

struct Visitor {
    /// 0 if this place is free.
    thread: AtomicUsize,
    /// One bit for each.
    hooks: AtomicU32,
}

/// Lasts for one call of our handler.
pub(super) enum Visit<'a> {
    First(Option<&'a AtomicUsize>),
    Nested,
}

impl Visits {
    pub(super) const fn new() -> Self {
        Self([const { Visitor { thread: AtomicUsize::new(0), hooks: AtomicU32::new(0) } }; THREADS])
    }

    /// `None` if this delivery has been in that hook already.
    pub(super) fn enter(&self, hook: usize) -> Option<Visit<'_>> {
        // SAFETY: it takes no arguments, and is async-signal-safe.
        let thread = unsafe { libc::pthread_self() } as usize;
        let bit = 1 << hook;
        if let Some(visitor) = self.0.iter().find(|visitor| visitor.thread.load(SeqCst) == thread) {
            return (visitor.hooks.fetch_or(bit, SeqCst) & bit == 0).then_some(Visit::Nested);
        }
        let occupy =
            |place: &&Visitor| place.thread.compare_exchange(0, thread, SeqCst, SeqCst).is_ok();
        let visitor = self.0.iter().find(occupy).inspect(|place| place.hooks.store(bit, SeqCst));
        Some(Visit::First(visitor.map(|visitor| &visitor.thread)))
    }
}

impl Visit<'_> {
    pub(super) fn is_first(&self) -> bool {
        matches!(self, Self::First(_))
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        if let Self::First(Some(thread)) = self {
            thread.store(0, SeqCst);
        }
    }
}
