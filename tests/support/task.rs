//! Polling by hand.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::GENEROUS;

pub fn waker_fn(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Arc::new(Call(wake)).into()
}

thread_local! {
    /// The task that this thread is polling, and whether its waker has run here meanwhile.
    static POLLING: Cell<(usize, bool)> = const { Cell::new((0, false)) };
}

/// What a task's waker does besides noting the wake.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    None,
    /// It takes a lock that is held during each poll, as some executors' do.
    Locks,
    Panics,
}

/// A waker that can be asked whether it was woken.
pub struct Task {
    pub waker: Waker,
    wakes: Receiver<()>,
    number: usize,
    lock: Arc<Mutex<()>>,
}

impl Task {
    pub fn new() -> Self {
        Self::with(Habit::None)
    }

    pub fn with(habit: Habit) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let (sender, wakes) = mpsc::channel();
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let lock = Arc::new(Mutex::new(()));
        let wakers_lock = Arc::clone(&lock);
        let waker = waker_fn(move || {
            if POLLING.get().0 == number {
                POLLING.set((number, true));
            } else if habit == Habit::Locks {
                drop(wakers_lock.lock());
            }
            sender.send(()).unwrap_or(());
            if habit == Habit::Panics {
                std::panic::resume_unwind(Box::new("on purpose, and without a message"));
            }
        });
        Self { waker, wakes, number, lock }
    }

    pub fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// A waker that ran inside its own poll would deadlock an executor that locks its tasks.
    #[track_caller]
    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        let _locked = self.lock.lock();
        let outer = POLLING.replace((self.number, false));
        let poll = Pin::new(future).poll(&mut self.context());
        assert!(!POLLING.replace(outer).1, "the waker ran inside its own task's poll");
        poll
    }

    #[track_caller]
    pub fn poll_or_finish<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        match self.poll(&mut future) {
            Poll::Ready(output) => output,
            Poll::Pending => self.finish(future),
        }
    }

    /// Polls once, which must leave the future pending.
    #[track_caller]
    pub fn start<F: Future + Unpin>(&self, mut future: F) -> F {
        assert!(self.poll(&mut future).is_pending(), "the future ended at its first poll");
        future
    }

    pub fn is_woken_within(&self, limit: Duration) -> bool {
        self.wakes.recv_timeout(limit).is_ok()
    }

    #[track_caller]
    pub fn await_wake(&self) {
        assert!(self.is_woken_within(GENEROUS), "the task was never woken");
    }

    /// Unlike `block_on`, this polls only after a wake, and so notices a missing one.
    #[track_caller]
    pub fn finish<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        loop {
            self.await_wake();
            if let Poll::Ready(output) = self.poll(&mut future) {
                return output;
            }
        }
    }
}
