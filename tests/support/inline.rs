//! An executor that does its work on the spot.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake};

/// A task that its own waker polls, or drops.
pub struct Inline {
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
    is_dropped_on_wake: bool,
    /// Wakes that have not led to a poll yet.
    wakes: AtomicUsize,
}

impl Inline {
    pub fn spawn(
        is_dropped_on_wake: bool,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Arc<Self> {
        let future = Mutex::new(Some(Box::pin(future) as _));
        let task = Arc::new(Self { future, is_dropped_on_wake, wakes: AtomicUsize::new(0) });
        task.run();
        task
    }

    fn run(self: &Arc<Self>) {
        if self.wakes.fetch_add(1, SeqCst) > 0 {
            return;
        }
        let waker = Arc::clone(self).into();
        loop {
            let cx = &mut Context::from_waker(&waker);
            let ended =
                self.future.lock().unwrap().take_if(|future| future.as_mut().poll(cx).is_ready());
            drop(ended);
            if self.wakes.fetch_sub(1, SeqCst) == 1 {
                return;
            }
        }
    }

    pub fn has_ended(&self) -> bool {
        self.future.lock().unwrap().is_none()
    }
}

impl Wake for Inline {
    fn wake(self: Arc<Self>) {
        if self.is_dropped_on_wake {
            let future = self.future.lock().unwrap().take();
            drop(future);
        } else {
            self.run();
        }
    }
}
