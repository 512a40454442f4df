//! Races, on the crate's own code. Under `--cfg loom`, the files `sync`, `kernel` and `os`
//! beside this one stand in for the locks and the OS. A missed wake shows as a deadlock.
//!
//! Loom tries every order of the threads that needs at most so many preemptions: see each `check`.

mod scenarios;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod writer;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::sys::{Deadline, Parker, sync};
use crate::{Semaphore, Timeout};

#[derive(Default)]
struct Task(Arc<Parker>);

impl Task {
    fn waker(&self) -> Waker {
        Arc::clone(&self.0).into()
    }

    fn await_wake(&self) {
        self.0.park(Deadline::Never);
    }

    fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&self.waker()))
    }

    fn finish<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        loop {
            if let Poll::Ready(output) = self.poll(&mut future) {
                return output;
            }
            self.await_wake();
        }
    }
}

/// A semaphore that another thread releases once, at any moment.
fn released_soon() -> io::Result<Semaphore> {
    let semaphore = Semaphore::new(0, 9)?;
    let same = semaphore.clone();
    sync::spawn_foreground(move || assert!(same.release(1).is_ok()));
    Ok(semaphore)
}

fn final_count(semaphore: &Semaphore) -> usize {
    sync::join_all();
    (0..).take_while(|_| semaphore.wait(Timeout::ZERO).unwrap()).count()
}
