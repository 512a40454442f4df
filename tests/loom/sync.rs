//! Takes the place of `src/sys/sync.rs`, on loom's locks, and runs scenarios.
//!
//! Loom runs all of a model's threads on one real thread, so a plain `thread_local!` is global to
//! the model.

#![allow(clippy::undocumented_unsafe_blocks, reason = "loom runs one thread at a time")]

use std::any::Any;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use loom::sync::atomic;
use loom::thread::JoinHandle;

use crate::sys::Deadline;

/// A timeout that passes only through `let_timeouts_pass`.
pub const LONG: Duration = Duration::from_secs(999_999);

thread_local! {
    static STATICS: RefCell<Vec<(usize, Box<dyn Any>)>> = RefCell::default();
    static FOREGROUND: RefCell<Vec<JoinHandle<()>>> = RefCell::default();
    static BACKGROUND: RefCell<Vec<JoinHandle<()>>> = RefCell::default();
    static TIMEOUTS_PASSED: Cell<bool> = const { Cell::new(false) };
    /// The lock and condvar of each sleep that has a timeout.
    static TIMED_SLEEPS: RefCell<Vec<(Arc<Lock>, Arc<loom::sync::Condvar>)>> = RefCell::default();
}

/// Runs a scenario in every order that has at most this many preemptions, or as many as
/// `LOOM_MAX_PREEMPTIONS` says. Loom reports a deadlock, so no watchdog is needed.
pub fn explore(preemptions: usize, scenario: fn() -> std::io::Result<()>) {
    // Loom ends each of its threads by unwinding a stack of its own. Wine keeps a list of exception
    // frames at the start of the thread's block, and would take those of the real stack for frames
    // on that one. 64-bit Windows does not use the list.
    #[cfg(all(windows, target_arch = "x86_64"))]
    unsafe {
        std::arch::asm!("mov qword ptr gs:[0], -1");
    }
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        TIMEOUTS_PASSED.set(false);
        scenario().unwrap();
        join_all();
        let_timeouts_pass();
        BACKGROUND.take().into_iter().for_each(|thread| thread.join().unwrap());
        STATICS.take();
    });
}

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

pub fn time_until(_: Instant) -> Duration {
    if TIMEOUTS_PASSED.get() { Duration::ZERO } else { LONG }
}

pub fn spawn_foreground(run: impl FnOnce() + Send + 'static) {
    let thread = loom::thread::spawn(run);
    FOREGROUND.with_borrow_mut(|threads| threads.push(thread));
}

/// For a thread that ends only after a timeout.
pub fn spawn(_name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let thread = loom::thread::Builder::new().stack_size(1 << 14).spawn(run).unwrap();
    BACKGROUND.with_borrow_mut(|threads| threads.push(thread));
    Ok(())
}

pub fn join_all() {
    FOREGROUND.take().into_iter().for_each(|thread| thread.join().unwrap());
}

pub fn let_timeouts_pass() {
    TIMEOUTS_PASSED.set(true);
    for (lock, condvar) in TIMED_SLEEPS.take() {
        let _guard = lock.lock();
        condvar.notify_all();
    }
}

type Lock = loom::sync::Mutex<()>;

/// Unlike loom's, it can be made in a `static`.
#[derive(Default)]
pub struct Mutex<T>(OnceLock<Arc<Lock>>, UnsafeCell<T>);

unsafe impl<T: Send> Sync for Mutex<T> {}
impl<T> RefUnwindSafe for Mutex<T> {}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(OnceLock::new(), UnsafeCell::new(value))
    }
}

pub struct MutexGuard<'a, T>(&'a Mutex<T>, loom::sync::MutexGuard<'a, ()>);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    MutexGuard(mutex, mutex.0.get_or_init(Arc::default).lock().unwrap())
}

pub fn lock_if_alive<T>(mutex: &Mutex<T>) -> std::io::Result<MutexGuard<'_, T>> {
    Ok(lock(mutex))
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        unsafe { &*self.0.1.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        unsafe { &mut *self.0.1.get() }
    }
}

#[derive(Default)]
pub struct Condvar(Arc<loom::sync::Condvar>);

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

pub fn wait_until<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    deadline: Deadline,
    done: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    while !done(&guard) {
        match deadline {
            Deadline::Never => {}
            Deadline::At(_) if !TIMEOUTS_PASSED.get() => {
                let sleep = (Arc::clone(guard.0.0.get().unwrap()), Arc::clone(&condvar.0));
                TIMED_SLEEPS.with_borrow_mut(|sleeps| sleeps.push(sleep));
            }
            _ => break,
        }
        guard.1 = condvar.0.wait(guard.1).unwrap();
    }
    guard
}

/// Its value is made anew for each order.
pub struct LazyLock<T>(fn() -> T);

impl<T> LazyLock<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self(make)
    }
}

impl<T: 'static> Deref for LazyLock<T> {
    type Target = T;

    fn deref(&self) -> &T {
        STATICS.with_borrow_mut(|statics| {
            let address = std::ptr::from_ref(self).addr();
            let place =
                statics.iter().position(|(known, _)| *known == address).unwrap_or_else(|| {
                    statics.push((address, Box::new(self.0())));
                    statics.len() - 1
                });
            unsafe { &*std::ptr::from_ref(statics[place].1.downcast_ref().unwrap()) }
        })
    }
}
