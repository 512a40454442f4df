//! What the test programs share. It hides the differences between the systems.

#![allow(dead_code, unused_imports, reason = "each test program uses a part")]

mod heap;
mod inline;
mod isolation;
mod programs;
mod task;

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(unix, path = "unix.rs")]
pub mod os;

use std::fmt::Debug;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{io, thread};

pub use futures_lite::future::block_on;
pub use heap::{CountingHeap, allocations, heap_bytes, refusing_allocations_from};
pub use inline::Inline;
pub use isolation::{PASSED, alone, alone_with, watchdog, watchdog_for};
pub use programs::{child, example, example_path, newer_source};
pub use task::{Habit, Task, waker_fn};
use waitany::{Event, Handle, Semaphore, Signal, Signals, Timeout, WaitSet, Waitable};
use waitany::{wait_for_handles, wait_for_handles_async};

pub type Result<T = ()> = io::Result<T>;

pub const ZERO: Timeout = Timeout::ZERO;

/// For something that should be quick, on a machine that may be very busy.
pub const GENEROUS: Duration = Duration::from_secs(30);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn auto_events(count: usize) -> Vec<Event> {
    (0..count).map(|_| Event::auto_reset().unwrap()).collect()
}

pub fn manual_events(count: usize) -> Vec<Event> {
    (0..count).map(|_| Event::new().unwrap()).collect()
}

pub fn catch_interrupts() -> Result<Signals> {
    Signals::new(&[Signal::Interrupt])
}

pub fn handles<T: Waitable>(sources: &[T]) -> Vec<Handle<'_>> {
    sources.iter().map(Waitable::handle).collect()
}

/// Each source's key is its index.
pub fn set_of<T: Waitable>(sources: &[T]) -> WaitSet<usize> {
    let mut set = WaitSet::new().unwrap();
    for (key, source) in sources.iter().enumerate() {
        set.insert(key, source).unwrap();
    }
    set
}

/// Whether a handle becomes signaled, by each way of waiting.
pub const EVERY_WAY: [fn(Handle<'_>, Timeout) -> Result<bool>; 4] = [
    |handle, timeout| Ok(wait_for_handles(&[handle], timeout)?.is_some()),
    |handle, timeout| Ok(block_on(wait_for_handles_async(&[handle], timeout))?.is_some()),
    |handle, timeout| Ok(set_of(&[handle]).wait(timeout)?.is_some()),
    |handle, timeout| Ok(block_on(set_of(&[handle]).wait_async(timeout))?.is_some()),
];

#[track_caller]
pub fn assert_signaled(handle: Handle<'_>) {
    for wait in EVERY_WAY {
        assert!(wait(handle, Timeout::INFINITE).unwrap() && wait(handle, ZERO).unwrap());
    }
}

#[track_caller]
pub fn assert_not_signaled(handle: Handle<'_>) {
    for wait in EVERY_WAY {
        assert!(!wait(handle, ZERO).unwrap() && !wait(handle, ms(3).into()).unwrap());
    }
}

pub fn semaphores(count: usize, initial: u32) -> Vec<Semaphore> {
    (0..count).map(|_| Semaphore::new(initial, 9).unwrap()).collect()
}

/// A connected pair on the loopback interface.
pub fn tcp_pair() -> Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let near = TcpStream::connect(listener.local_addr()?)?;
    Ok((near, listener.accept()?.0))
}

/// Writes until a non-blocking stream takes no more, and returns how much that was.
pub fn fill(mut stream: &TcpStream) -> usize {
    let mut total = 0;
    // The system goes on moving data to the peer for a moment, and may grow the buffer.
    let mut before = None;
    while before.replace(total) != Some(total) {
        thread::sleep(ms(250));
        while let Ok(count) = stream.write(&[0; 1 << 16]) {
            total += count;
        }
    }
    total
}

/// Writes until a pipe that nobody reads takes no more, and returns how much it has accepted. The
/// test's exit does not wait for those bytes.
pub fn fill_pipe(pipe: &waitany::OutputPipe) -> usize {
    pipe.set_exit_timeout(ZERO);
    let mut total = 0;
    while pipe.wait(ms(250)).unwrap() {
        total += pipe.try_write(&[0; 1 << 16]).unwrap();
    }
    total
}

/// Bytes in which one that is lost, repeated or out of order shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Takes all of a semaphore's count.
pub fn drain(semaphore: &Semaphore) -> usize {
    (0..).take_while(|_| semaphore.wait(ZERO).unwrap()).count()
}

/// Runs `act` on another thread, some time into `wait`.
pub fn during<T>(act: impl FnOnce() -> Result + Send, wait: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(ms(3));
            act().unwrap();
        });
        wait()
    })
}

/// Neither system says when a thread has reached its sleep, so this allows far more than it needs.
pub fn let_threads_fall_asleep() {
    thread::sleep(ms(700));
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + GENEROUS;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        thread::sleep(ms(5));
    }
}

pub fn spin(duration: Duration) {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        std::hint::spin_loop();
    }
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: io::ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no '{word}' in: {error}");
    }
}

#[track_caller]
pub fn assert_os_error<T: Debug>(result: Result<T>, code: i32) {
    let error = result.unwrap_err();
    assert_eq!(error.raw_os_error(), Some(code), "{error}");
}
