//! A cycle: another thread sets a random one of the events, and the waiter wakes, resets it if it
//! has to, and answers. The answer is a thread wake-up, which costs no wineserver request.
//!
//! The setter runs only when nothing else on its core can, so each signal finds the waiter asleep.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, mem};

use waitany::{Event, Handle, WaitSet, Waitable, wait_for_handles, wait_for_handles_async};

use crate::os;
use crate::table::repeat;

/// Something that is signaled by `set`, and no longer once a wait and `reset` are over.
pub trait Flag: Waitable + Sync + Sized {
    fn make() -> io::Result<Self>;
    fn set(&self) -> io::Result<()>;
    fn reset(&self) -> io::Result<()>;

    fn many(count: usize) -> io::Result<Vec<Self>> {
        (0..count).map(|_| Self::make()).collect()
    }
}

impl Flag for Event {
    fn make() -> io::Result<Self> {
        Self::new()
    }

    fn set(&self) -> io::Result<()> {
        self.set()
    }

    fn reset(&self) -> io::Result<()> {
        self.reset()
    }
}

pub struct AutoReset(pub Event);

impl Waitable for AutoReset {
    fn handle(&self) -> Handle<'_> {
        self.0.handle()
    }
}

impl Flag for AutoReset {
    fn make() -> io::Result<Self> {
        Event::auto_reset().map(Self)
    }

    fn set(&self) -> io::Result<()> {
        self.0.set()
    }

    fn reset(&self) -> io::Result<()> {
        Ok(())
    }
}

pub fn handles(flags: &[impl Waitable]) -> Vec<Handle<'_>> {
    flags.iter().map(Waitable::handle).collect()
}

pub fn set_of(flags: &[impl Waitable]) -> io::Result<WaitSet<usize>> {
    let mut set = WaitSet::new()?;
    flags.iter().enumerate().try_for_each(|(key, flag)| set.insert(key, flag))?;
    Ok(set)
}

pub type SetWait = fn(&mut WaitSet<usize>) -> io::Result<Option<usize>>;
pub const BLOCKING: SetWait = |set| set.wait(None);
pub const AWAITING: SetWait = |set| futures_lite::future::block_on(set.wait_async(None));

/// The waiter's side of the cycles.
struct Turns<'a, F> {
    flags: &'a [F],
    setter: &'a Thread,
    /// The index of the flag that is set, or one of the constants below.
    state: &'a AtomicUsize,
}

const ANSWERED: usize = usize::MAX;
const BETWEEN_CYCLES: usize = usize::MAX - 1;

impl<F: Flag> Turns<'_, F> {
    fn answer(&self) {
        self.state.store(ANSWERED, Ordering::SeqCst);
        self.setter.unpark();
    }

    /// False if it was a false alarm, which the peers raise under Wine.
    fn reset(&self, index: usize) -> io::Result<bool> {
        self.flags[index].reset().map(|()| self.state.load(Ordering::SeqCst) == index)
    }
}

fn with_setter<F: Flag, T>(times: u32, flags: &[F], waiter: impl FnOnce(Turns<'_, F>) -> T) -> T {
    let state = AtomicUsize::new(BETWEEN_CYCLES);
    thread::scope(|scope| {
        let setter = scope.spawn(|| {
            os::run_only_when_idle();
            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..times {
                while state.load(Ordering::SeqCst) != ANSWERED {
                    thread::park();
                }
                let index = random.usize(..flags.len());
                state.store(index, Ordering::SeqCst);
                flags[index].set().expect("setting works");
            }
        });
        waiter(Turns { flags, setter: setter.thread(), state: &state })
    })
}

/// `wait` returns the index of the flag that was set.
pub fn blocking(
    times: u32,
    flags: &[impl Flag],
    mut wait: impl FnMut() -> io::Result<usize>,
) -> io::Result<Duration> {
    with_setter(times, flags, |turns| {
        repeat(times, || {
            turns.answer();
            while !turns.reset(wait()?)? {}
            Ok(())
        })
    })
}

/// Runs a future to its end.
#[derive(Clone, Copy)]
pub enum Executor<'a> {
    Plain,
    AsyncIo,
    Tokio(&'a tokio::runtime::Runtime),
}

/// Like `blocking`.
pub fn awaiting(
    times: u32,
    flags: &[impl Flag],
    executor: Executor<'_>,
    mut wait: impl AsyncFnMut() -> io::Result<usize>,
) -> io::Result<Duration> {
    with_setter(times, flags, |turns| {
        let cycles = async {
            let start = Instant::now();
            for _ in 0..times {
                turns.state.store(BETWEEN_CYCLES, Ordering::SeqCst);
                let mut cycle = pin!(async {
                    while !turns.reset(wait().await?)? {}
                    io::Result::Ok(())
                });
                // The answer goes out only once the wait is pending.
                let mut answered = false;
                let answering = poll_fn(|cx| {
                    let poll = cycle.as_mut().poll(cx);
                    if poll.is_pending() && !mem::replace(&mut answered, true) {
                        turns.answer();
                    }
                    poll
                });
                answering.await?;
            }
            Ok(start.elapsed())
        };
        match executor {
            Executor::Plain => futures_lite::future::block_on(cycles),
            Executor::AsyncIo => async_io::block_on(cycles),
            Executor::Tokio(runtime) => runtime.block_on(cycles),
        }
    })
}

pub fn list(times: u32, flags: &[impl Flag]) -> io::Result<Duration> {
    let list = handles(flags);
    blocking(times, flags, || Ok(wait_for_handles(&list, None)?.expect("no timeout").index()))
}

pub fn async_list(times: u32, flags: &[impl Flag], executor: Executor<'_>) -> io::Result<Duration> {
    let list = handles(flags);
    awaiting(times, flags, executor, async || {
        Ok(wait_for_handles_async(&list, None).await?.expect("no timeout").index())
    })
}

pub fn set(times: u32, flags: &[impl Flag], set: &mut WaitSet<usize>) -> io::Result<Duration> {
    blocking(times, flags, || Ok(set.wait(None)?.expect("no timeout")))
}

/// With its I/O driver, as `#[tokio::main]` has.
pub fn tokio_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
