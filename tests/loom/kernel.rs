//! Semaphores, alertable waits and APCs, as Microsoft documents them.

use std::cell::Cell;
use std::io;
use std::marker::PhantomData;

use crate::model::{self, LazyLock, Mutex, lock};
use crate::sys::{Deadline, Taken};

#[derive(Clone, Copy)]
pub struct Rules {
    pub apc_beats_signal: bool,
    /// At one time. A further thread is refused.
    pub most_threads: usize,
}

thread_local!(pub static RULES: Cell<Rules> = panic!("no rules are set"));
loom::thread_local!(static THIS_THREAD: Cell<Option<usize>> = Cell::new(None));

static KERNEL: LazyLock<Kernel> = LazyLock::new(Kernel::default);

#[derive(Default)]
struct Kernel {
    state: Mutex<State>,
    changed: model::Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once closed. A closed handle in a wait is a panic.
    counts: Vec<Option<u32>>,
    /// For each thread.
    apc_pending: Vec<bool>,
}

fn change<T>(act: impl FnOnce(&mut State) -> T) -> T {
    let result = act(&mut lock(&KERNEL.state));
    KERNEL.changed.notify_all();
    result
}

pub struct OwnedHandle(usize);

#[derive(Clone, Copy)]
pub struct BorrowedHandle<'a>(usize, PhantomData<&'a ()>);

pub trait AsHandle {
    fn as_handle(&self) -> BorrowedHandle<'_>;
}

impl AsHandle for OwnedHandle {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        BorrowedHandle(self.0, PhantomData)
    }
}

impl Drop for OwnedHandle {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            change(|state| state.counts[self.0] = None);
        }
    }
}

pub fn create(count: u32) -> OwnedHandle {
    let mut state = lock(&KERNEL.state);
    state.counts.push(Some(count));
    OwnedHandle(state.counts.len() - 1)
}

pub fn value(handle: BorrowedHandle<'_>) -> usize {
    handle.0
}

pub fn check_real(_: BorrowedHandle<'_>) -> io::Result<()> {
    Ok(())
}

pub fn release_semaphore(handle: BorrowedHandle<'_>, amount: u32) -> io::Result<u32> {
    change(|state| {
        let count = state.counts[handle.0].as_mut().expect("the handle is closed");
        Ok(std::mem::replace(count, *count + amount))
    })
}

pub fn set_event(_: BorrowedHandle<'_>) -> io::Result<()> {
    unreachable!("the model has no events")
}

pub fn always_signaled() -> io::Result<BorrowedHandle<'static>> {
    unreachable!("the model has no filters")
}

/// After a failed assertion, destructors must not wait.
pub fn process_is_exiting() -> bool {
    std::thread::panicking()
}

pub enum Woken {
    Object(Taken),
    TimedOut,
    Interrupted,
}

pub fn wait(handles: &[usize], deadline: Deadline, alertable: bool) -> io::Result<Woken> {
    assert!((1..handles.len()).all(|end| !handles[..end].contains(&handles[end])));
    let thread = THIS_THREAD.with(Cell::get).filter(|_| alertable);
    let signaled = |state: &State| {
        let counts: Vec<u32> =
            handles.iter().map(|&h| state.counts[h].expect("the handle is closed")).collect();
        counts.iter().position(|&count| count > 0)
    };
    let alerted = |state: &State| thread.filter(|&thread| state.apc_pending[thread]);
    let ends = |state: &State| signaled(state).is_some() || alerted(state).is_some();
    let mut state = model::wait_until(&KERNEL.changed, lock(&KERNEL.state), deadline, ends);

    Ok(match (signaled(&state), alerted(&state)) {
        (Some(index), apc) if apc.is_none() || !RULES.get().apc_beats_signal => {
            state.counts[handles[index]] = state.counts[handles[index]].map(|count| count - 1);
            Woken::Object(Taken::at(index))
        }
        (_, Some(thread)) => {
            state.apc_pending[thread] = false;
            Woken::Interrupted
        }
        _ => Woken::TimedOut,
    })
}

pub struct Thread(usize);

static LIVE_THREADS: LazyLock<Cell<usize>> = LazyLock::new(Cell::default);

impl Thread {
    pub fn spawn(_: &str, run: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        if LIVE_THREADS.get() == RULES.get().most_threads {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        LIVE_THREADS.set(LIVE_THREADS.get() + 1);
        let mut state = lock(&KERNEL.state);
        let number = state.apc_pending.len();
        state.apc_pending.push(false);
        drop(state);
        model::spawn_background(move || {
            THIS_THREAD.with(|this| this.set(Some(number)));
            run();
            LIVE_THREADS.set(LIVE_THREADS.get() - 1);
        });
        Ok(Self(number))
    }

    pub fn interrupt(&self) {
        change(|state| state.apc_pending[self.0] = true);
    }
}
