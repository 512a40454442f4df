//! All that a back end has to supply: a type for each of these traits, and the functions that are
//! listed at the end. `mod.rs` imports them from the back end that `cfg` chooses.

use std::io;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{BorrowedObject, Deadline, Latch, OwnedObject, Signal, Sleeper, Wakeups};

/// The object that ended a wait for a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Winner {
    pub(crate) index: usize,
    pub(crate) abandoned: bool,
}

impl Winner {
    pub(crate) fn at(index: usize) -> Self {
        Self { index, abandoned: false }
    }
}

/// What a socket or a descriptor is to be ready for. As a number, it indexes pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// Something that has to live for as long as a wait or a set refers to its source.
pub(crate) type Owner = Arc<dyn Send + Sync + RefUnwindSafe>;

/// The number of a set's entry. Numbers are small, and are used again.
pub(crate) type Slot = usize;

/// An entry's place in its set's order. The lowest goes first.
pub(crate) type Turn = u64;

/// Lets a back end read a caller's list in place, without copying it.
pub(crate) trait AsObject {
    fn as_object(&self) -> BorrowedObject<'_>;
}

impl AsObject for BorrowedObject<'_> {
    fn as_object(&self) -> BorrowedObject<'_> {
        *self
    }
}

/// A borrowed waitable object, the crate's own or foreign.
pub(crate) trait Object: Copy {
    /// Returns a reference that stays valid after the caller has closed its own.
    fn to_owned_object(self) -> io::Result<OwnedObject>;

    /// Whether a [`Finding::Hint`] was right. Like any wait, this takes the signal.
    fn confirm(self) -> io::Result<bool>;

    /// Whether it can be one of those that a [`TakeAll`] takes at one moment.
    fn is_taken_atomically(self) -> bool;
}

/// An owned reference to a waitable object.
pub(crate) trait GiveBack: AsObject {
    /// Undoes one wait, as far as the system allows.
    fn give_back(&self) -> io::Result<()>;

    /// Returns false if a wait takes something that `give_back` has no way to return.
    fn has_undo(&self) -> bool {
        true
    }
}

/// What a back end has learned about one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    /// It may be signaled, and nothing was taken.
    Hint,
    /// It is signaled at this moment, and a wait takes nothing from it.
    Seen,
    /// A wait for it has succeeded. The signal must be reported or given back.
    Taken,
}

/// Findings about a set's entries. An error means that the entry cannot be waited for.
pub(crate) type Findings = Vec<(Slot, io::Result<Finding>)>;

/// One wait for up to 64 objects that goes on while its task sleeps.
pub(crate) trait BackgroundWait: Sized {
    /// What `screen` has learned, and `start` need not ask again.
    type Screened;

    /// Fails for an object that only the calling thread may wait for. It takes no signal.
    fn screen(objects: &[impl AsObject]) -> io::Result<Self::Screened>;

    /// `waker` is woken when there is a finding, or the deadline has passed. This call never runs
    /// it: if the wait finishes at once, it returns `Ready` instead.
    fn start(
        objects: &[impl AsObject],
        screened: Self::Screened,
        deadline: Deadline,
        waker: &Waker,
    ) -> io::Result<(Self, Poll<()>)>;

    /// Whether it has ended. If not, `waker` replaces the last one.
    fn poll(&self, waker: &Waker) -> Poll<()>;

    /// Ends it, and returns what it found and that object's index. Afterwards nothing waits on its
    /// behalf. A waker may call this.
    fn stop(&mut self) -> io::Result<Option<(usize, Finding)>>;

    /// Undoes a [`Finding::Taken`].
    fn give_back(&self, index: usize) -> io::Result<()>;
}

/// How thoroughly a [`Watch`] searches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Search {
    /// The engine still has findings to serve. Add only entries that may be ahead of those in turn,
    /// and no hints.
    TopUp,
    /// Do not sleep. A signal that is still on its way may be missed.
    Quick,
    /// Sleep if there is nothing. It may return early with nothing.
    Sleep(Deadline),
    /// The final check of a wait that had this timeout. It must find something if some entry was
    /// signaled before the wait began, and has stayed so.
    FinalCheck(Duration),
}

/// Watches the entries of one set. After a finding about an entry, it may ignore that entry
/// until `rewatch`. Even a call that fails can add findings.
pub(crate) trait Watch: Default {
    /// If this fails, it has changed nothing and taken nothing.
    fn add(
        &mut self,
        slot: Slot,
        turn: Turn,
        owned: OwnedObject,
        found: &mut Findings,
    ) -> io::Result<()>;

    fn remove(&mut self, slot: Slot, found: &mut Findings) -> OwnedObject;

    fn owned(&self, slot: Slot) -> &OwnedObject;

    /// The engine has dealt with the finding about this entry.
    fn rewatch(&mut self, slot: Slot, turn: Turn);

    /// Adds to `found` the entries that may be signaled. It takes a signal only where "Sets" in
    /// `docs/promises.md` allows a set to hold one.
    fn collect(&mut self, search: Search, found: &mut Findings) -> io::Result<()>;

    /// Follows a search that found nothing. Returns `Ready` if another search may find something.
    /// Otherwise `waker` is woken when that changes.
    fn poll_ready(&mut self, waker: &Waker) -> Poll<io::Result<()>>;

    /// No wait is pending any more. Returns the waker that `poll_ready` kept, unless it was woken.
    fn end_wait(&mut self) -> Option<Sleeper>;

    /// Follows `end_wait`, when a future ends. Stops taking signals, and adds to `found` one that was
    /// taken. It does nothing where the cost of that would grow with the set.
    fn stop_taking(&mut self, found: &mut Findings);

    /// Stops watching every entry. Only `owned` and a drop follow.
    fn close(&mut self, found: &mut Findings);
}

/// Objects whose signals are taken at one moment, or not at all.
pub(crate) trait TakeAll<'a>: Sized {
    /// Fails for a bad handle, and leaves out repeats. It takes no signal.
    fn new(objects: Vec<BorrowedObject<'a>>) -> io::Result<Self>;

    /// Blocks, and takes nothing until all are signaled. Returns whether a mutex among them was
    /// abandoned, or `None` if time ran out.
    fn take_all(&self, deadline: Deadline) -> io::Result<Option<bool>>;
}

/// Delivers a signal to its catchers. Returns false if it has none.
pub(crate) type Deliver = fn(Signal, &mut Wakeups) -> bool;

/// The process's handler for Unix signals or console events.
pub(crate) trait SignalHandler {
    /// Called before each new catcher, with no lock held, since it may block. Returns the catcher's
    /// latch.
    fn prepare(deliver: Deliver) -> io::Result<Latch>;

    /// Whether the process was told to ignore it, and a handler would undo that.
    fn is_ignored(signal: Signal) -> bool;

    /// For each signal of each new catcher. Calls of `start` and `stop` never overlap.
    fn start(signal: Signal) -> io::Result<()>;

    /// The signal's last catcher has been dropped, or has failed to start. This never blocks.
    fn stop(signal: Signal);

    /// Makes the signal end the process, even if another library has a handler for it, where the
    /// system allows that. It never overlaps with `start` or `stop`.
    fn restore_default(_signal: Signal) {}

    /// Delivers what has been caught and not delivered yet. Call it with no lock held.
    fn deliver_pending() {}
}

/// The sources' methods, and the back end's plain functions. This is never called. It only makes
/// the compiler check each signature, on whichever system you build.
#[rustfmt::skip]
fn _functions<S: super::AsSocket + Send + Sync + 'static, W: super::AsStream>() {
    use io::Result;
    use std::process::Child;
    use super::{Borrowed, Event, Input, InputKind, Owned, PipeEnd, Process};
    use super::{Semaphore, Socket, StandardStream, Timer};

    // Each source is `Clone`, and lends the object that a wait for it uses.
    fn source<T: Clone + Send + Sync>(_object: fn(&T) -> BorrowedObject<'_>) {}

    source(Event::object);
    let _: fn() -> Result<Event> = Event::manual_reset;
    let _: fn() -> Result<Event> = Event::auto_reset;
    let _: fn(&Event) -> Result<()> = Event::set;
    let _: fn(&Event) -> Result<()> = Event::reset;

    // The caller has checked that each count is at most `i32::MAX`.
    source(Semaphore::object);
    let _: fn(u32, u32) -> Result<Semaphore> = Semaphore::new; // The count, and its maximum.
    let _: fn(&Semaphore, u32) -> Result<u32> = Semaphore::release; // Returns the previous count.

    // It is one-shot. `arm` clears its signal until the deadline.
    source(Timer::object);
    let _: fn() -> Result<Timer> = Timer::new;
    let _: fn(&Timer, Deadline) -> Result<()> = Timer::arm;

    source(Process::object);
    let _: fn(&mut Child) -> Result<Process> = Process::from_child;
    let _: fn(u32) -> Result<Process> = Process::open;
    let _: fn(&Process) -> u32 = Process::id;

    // Calls of `try_read` and `hold` never overlap, and the buffer is never empty. After `hold(true)`
    // it is signaled, for waits that are asleep too, and for all that come from `stdin`.
    // `gives_lines` is true of a terminal whose reads stop at the end of a line.
    source(Input::object);
    let _: fn() -> Result<Input> = Input::stdin;
    let _: fn(Owned) -> Result<Input> = Input::new;
    let _: fn(&Input) -> InputKind = Input::kind;
    let _: fn(&Input) -> bool = Input::gives_lines;
    let _: fn(&Input, &mut [u8], &mut Wakeups) -> Result<usize> = Input::try_read;
    let _: fn(&Input, bool, &mut Wakeups) = Input::hold;
    let _: fn(&Input) -> Result<()> = Input::discard_typed; // Only for a terminal.

    // Its waits and sets keep the socket open. `object` is for reading.
    source(Socket::object);
    source(Socket::writable);
    let _: fn(Arc<S>) -> Result<Socket> = Socket::new;

    // It is signaled from `raise` until `clear`, and calls of those two never overlap. `keeping`
    // returns the same latch, whose waits and sets keep the owner alive. `new` makes one that a
    // thread of ours raises, so a wait for it fails once the system has killed those threads.
    source(Latch::object);
    let _: fn() -> Result<Latch> = Latch::new;
    let _: fn(Latch, Owner) -> Latch = Latch::keeping;
    let _: fn(&Latch, &mut Wakeups) = Latch::raise;
    let _: fn(&Latch) = Latch::clear;
    // Like `raise`, but the tasks of pending waits are always among those that it gathers.
    let _: fn(&Latch, &mut Wakeups) = Latch::raise_promptly;

    // The writing end of a pipe. If `readiness` returns an object, that is signaled while there is
    // room, and `write` never blocks. If not, `write` blocks until all is written, and the engine
    // calls it on a writer's thread.
    let _: fn(Owned) -> Result<PipeEnd> = PipeEnd::new;
    let _: fn(&PipeEnd) -> Option<OwnedObject> = PipeEnd::readiness;
    let _: fn(&PipeEnd, &[u8]) -> Result<usize> = PipeEnd::write;

    // A standard stream. `write_once` makes one call, and takes all if the stream is missing.
    // `await_room` follows a write that returned `WouldBlock`, and is passed how many did so before
    // it. `as_broken_pipe` turns the system's errors for a lost reader into `BrokenPipe`.
    let _: fn(W) -> Result<StandardStream<W>> = StandardStream::new;
    let _: fn(&StandardStream<W>, &[u8]) -> Result<usize> = StandardStream::write_once;
    let _: fn(&StandardStream<W>, u32) -> Result<()> = StandardStream::await_room;
    let _: fn(&StandardStream<W>, io::Error) -> io::Error = StandardStream::as_broken_pipe;
    let _: fn(&W, &W) -> bool = super::is_one_stream;
    // The longest write that a pipe keeps whole, and whether a program can end without `at_exit`.
    let _: (usize, bool) = (super::PIPE_BUF, super::EXIT_CAN_SKIP_HOOKS);

    // Blocks for the first of up to 64 objects. `None` means that time ran out.
    let _: fn(&[OwnedObject], Deadline) -> Result<Option<Winner>> = super::wait;
    // A caller's own handle or descriptor.
    let _: fn(&Owned) -> Borrowed<'_> = super::borrow;
    let _: fn(Borrowed<'static>) -> BorrowedObject<'static> = BorrowedObject::foreign;
    // Starts a background thread with that name. The second works in an exit hook too.
    let _: fn(&str, fn()) -> Result<()> = super::spawn;
    let _: fn(&str, fn()) -> Result<()> = super::spawn_even_at_exit;
    // True once the system has killed the other threads of an exiting process.
    let _: fn() -> bool = super::process_is_exiting;
}
