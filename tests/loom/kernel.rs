//! Takes the place of `src/sys/windows/kernel/waiting/`: events, semaphores, alertable waits and APCs, as
//! Microsoft documents them.

#![allow(clippy::undocumented_unsafe_blocks, reason = "no real handle has such a value")]

use std::cell::Cell;
use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::ptr::without_provenance_mut;

use super::handle::value;
use super::{Mode, Woken};
use crate::sys::sync::{self, Condvar, LazyLock, Mutex, lock};
use crate::sys::windows::wait::object::Inner;
use crate::sys::{Deadline, Winner};

/// Far above any real handle, so that closing one of these does nothing.
const FIRST_HANDLE: usize = 0x7000_0000;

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
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once closed. A closed handle in a wait is a panic.
    objects: Vec<Option<Object>>,
    /// For each thread.
    apc_pending: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Object {
    count: u32,
    /// What a wait takes.
    cost: u32,
}

impl State {
    fn slot(&mut self, handle: usize) -> &mut Option<Object> {
        &mut self.objects[(handle - FIRST_HANDLE) / 4]
    }

    fn count(&self, handle: usize) -> u32 {
        self.objects[(handle - FIRST_HANDLE) / 4].expect("the handle is closed").count
    }

    fn take(&mut self, handle: usize) {
        self.slot(handle).iter_mut().for_each(|object| object.count -= object.cost);
    }
}

fn change<T>(act: impl FnOnce(&mut State) -> T) -> T {
    let result = act(&mut lock(&KERNEL.state));
    KERNEL.changed.notify_all();
    result
}

fn change_count(handle: BorrowedHandle<'_>, new: impl FnOnce(u32) -> u32) -> io::Result<u32> {
    change(|state| {
        let object = state.slot(value(handle)).as_mut().expect("the handle is closed");
        let before = object.count;
        object.count = new(before);
        Ok(before)
    })
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let (Self::Plain { handle, .. }, false) = (self, std::thread::panicking()) {
            change(|state| *state.slot(value(handle.as_handle())) = None);
        }
    }
}

fn create(object: Object) -> io::Result<OwnedHandle> {
    let mut state = lock(&KERNEL.state);
    let handle = without_provenance_mut(FIRST_HANDLE + 4 * state.objects.len());
    state.objects.push(Some(object));
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn create_event(manual_reset: bool) -> io::Result<OwnedHandle> {
    create(Object { count: 0, cost: u32::from(!manual_reset) })
}

pub fn create_semaphore(initial: u32, _max: u32) -> io::Result<OwnedHandle> {
    create(Object { count: initial, cost: 1 })
}

pub fn set_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    change_count(event, |_| 1).map(drop)
}

pub fn reset_event(event: BorrowedHandle<'_>) -> io::Result<()> {
    change_count(event, |_| 0).map(drop)
}

pub fn release_semaphore(semaphore: BorrowedHandle<'_>, amount: u32) -> io::Result<u32> {
    change_count(semaphore, |count| count + amount)
}

pub fn semaphore_count(semaphore: BorrowedHandle<'_>) -> io::Result<u32> {
    Ok(lock(&KERNEL.state).count(value(semaphore)))
}

pub fn release_mutex(_: BorrowedHandle<'_>) -> io::Result<()> {
    unreachable!("the model has no mutexes")
}

/// After a failed assertion, destructors must not wait.
pub fn process_is_exiting() -> bool {
    std::thread::panicking()
}

pub fn wait(handles: &[BorrowedHandle<'_>], deadline: Deadline, mode: Mode) -> io::Result<Woken> {
    let handles: Vec<usize> = handles.iter().copied().map(value).collect();
    assert!((1..handles.len()).all(|end| !handles[..end].contains(&handles[end])));
    let thread = THIS_THREAD.with(Cell::get).filter(|_| mode == Mode::Alertable);
    let signaled = |state: &State| {
        let counts: Vec<u32> = handles.iter().map(|&handle| state.count(handle)).collect();
        counts
            .iter()
            .position(|&count| count > 0)
            .filter(|_| mode != Mode::All || !counts.contains(&0))
    };
    let alerted = |state: &State| thread.filter(|&thread| state.apc_pending[thread]);
    let ends = |state: &State| signaled(state).is_some() || alerted(state).is_some();
    let mut state = sync::wait_until(&KERNEL.changed, lock(&KERNEL.state), deadline, ends);

    Ok(match (signaled(&state), alerted(&state)) {
        (Some(index), apc) if apc.is_none() || !RULES.get().apc_beats_signal => {
            let taken = if mode == Mode::All { &handles[..] } else { &handles[index..=index] };
            taken.iter().for_each(|&handle| state.take(handle));
            Woken::Object(Winner::at(index))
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
    pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        if LIVE_THREADS.get() == RULES.get().most_threads {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        LIVE_THREADS.set(LIVE_THREADS.get() + 1);
        let mut state = lock(&KERNEL.state);
        let number = state.apc_pending.len();
        state.apc_pending.push(false);
        drop(state);
        sync::spawn(name, move || {
            THIS_THREAD.with(|this| this.set(Some(number)));
            run();
            LIVE_THREADS.set(LIVE_THREADS.get() - 1);
        })?;
        Ok(Self(number))
    }

    pub fn interrupt(&self) {
        change(|state| state.apc_pending[self.0] = true);
    }
}

impl AsHandle for Thread {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        unreachable!("the model has no pipes")
    }
}
