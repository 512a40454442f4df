//! Random sequences of calls, checked against a plain model.
//!
//! A background wait may take a signal at any moment, or not yet. So the model keeps every world
//! that is still possible, and each result must fit at least one of them.
//!
//! It also knows who may hold what between calls: a future one signal, a set one signal after
//! `poll_wait` has left it pending, and otherwise none. And it knows when a task that
//! `poll_wait` left pending has to be woken.

use std::collections::HashSet;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use waitany::*;

use crate::support::*;

/// Object 0 is a manual-reset event, 1 and 2 are auto-reset, and 3 and 4 are semaphores.
const MAXIMUM: [u32; 5] = [1, 1, 1, 2, 3];
const FIRST_SEMAPHORE: usize = 3;
const FUTURES: usize = 3;
const KEYS: usize = 3;

#[derive(Clone, Debug)]
enum Call {
    Signal(usize),
    Reset(usize),
    Wait(Vec<usize>),
    Start(usize, Vec<usize>, Habit),
    Poll(usize),
    Cancel(usize),
    Drop(usize),
    Insert(usize, usize),
    Remove(usize),
    WaitOnSet,
    /// The same with a timeout, so that it may sleep.
    SleepOnSet,
    PollSet(Habit),
    /// Makes a future of the set, may poll it, signals an object, and drops the future.
    DropSetFuture(Option<Habit>, usize),
    /// Waits for the wake that a pending `poll_wait` is owed, if it is.
    AwaitStream,
    WaitForAll(Vec<usize>),
}

fn call() -> impl Strategy<Value = Call> {
    let list = || prop::collection::vec(0..MAXIMUM.len(), 1..4);
    let habit = || prop::sample::select(&[Habit::None, Habit::Locks, Habit::Panics][..]);
    prop_oneof![
        5 => (0..MAXIMUM.len()).prop_map(Call::Signal),
        1 => (0..FIRST_SEMAPHORE).prop_map(Call::Reset),
        2 => list().prop_map(Call::Wait),
        3 => (0..FUTURES, list(), habit()).prop_map(|(at, list, it)| Call::Start(at, list, it)),
        2 => (0..FUTURES).prop_map(Call::Poll),
        1 => (0..FUTURES).prop_map(Call::Cancel),
        1 => (0..FUTURES).prop_map(Call::Drop),
        2 => (0..KEYS, 0..MAXIMUM.len()).prop_map(|(key, object)| Call::Insert(key, object)),
        1 => (0..KEYS).prop_map(Call::Remove),
        2 => Just(Call::WaitOnSet),
        1 => Just(Call::SleepOnSet),
        3 => habit().prop_map(Call::PollSet),
        3 => (prop::option::weighted(0.5, habit()), 0..MAXIMUM.len())
            .prop_map(|(polled, object)| Call::DropSetFuture(polled, object)),
        3 => Just(Call::AwaitStream),
        1 => list().prop_map(Call::WaitForAll),
    ]
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct World {
    counts: [u32; 5],
    /// For each future and then each key, the object whose signal it has taken.
    taken: [Option<usize>; FUTURES + KEYS],
}

impl World {
    fn take(&mut self, object: usize) -> bool {
        let signaled = self.counts[object] > 0;
        self.counts[object] -= u32::from(signaled && object != 0);
        signaled
    }

    fn take_first(&mut self, list: &[usize]) -> Option<usize> {
        list.iter().copied().find(|&object| self.take(object))
    }

    fn take_all(&mut self, list: &[usize]) -> bool {
        let all_signaled = list.iter().all(|&object| self.counts[object] > 0);
        for object in (0..MAXIMUM.len()).filter(|object| all_signaled && list.contains(object)) {
            self.take(object);
        }
        all_signaled
    }

    fn set_holds_one(&self) -> bool {
        self.taken[FUTURES..].iter().any(Option::is_some)
    }

    /// False for a semaphore that is full.
    fn signal(&mut self, object: usize) -> bool {
        let has_room = self.counts[object] < MAXIMUM[object];
        self.counts[object] += u32::from(has_room);
        has_room || object < FIRST_SEMAPHORE
    }

    /// It always succeeds, even for a semaphore that is full.
    fn give_back(&mut self, holder: usize) -> bool {
        match self.taken[holder].take() {
            Some(object @ FIRST_SEMAPHORE..) => self.counts[object] += 1,
            Some(object @ 1..) => self.counts[object] = 1,
            _ => {}
        }
        true
    }
}

struct Model {
    worlds: HashSet<World>,
    /// What each future and each key waits for.
    lists: [Vec<usize>; FUTURES + KEYS],
    /// `poll_wait` has left the set pending, and no blocking wait has ended that.
    set_may_take: bool,
}

impl Model {
    /// What a background wait can do next. A set never holds on to a manual-reset event.
    fn moves(&self, world: World) -> impl Iterator<Item = World> {
        let holders =
            if self.set_may_take && !world.set_holds_one() { FUTURES + KEYS } else { FUTURES };
        let waiting = (0..holders).filter(move |&holder| world.taken[holder].is_none());
        let pairs = waiting.flat_map(|holder| self.lists[holder].iter().map(move |&o| (holder, o)));
        pairs.filter(|&(holder, object)| holder < FUTURES || object != 0).filter_map(
            move |(holder, object)| {
                let mut next = world;
                next.taken[holder] = Some(object);
                next.take(object).then_some(next)
            },
        )
    }

    /// Applies a call to each world, and keeps those in which it returns the result that was seen.
    fn observe(&mut self, fits: impl Fn(&mut World) -> bool) {
        let mut open: Vec<World> =
            self.worlds.drain().filter_map(|mut world| fits(&mut world).then_some(world)).collect();
        assert!(!open.is_empty(), "the model cannot explain this result");
        while let Some(world) = open.pop() {
            if self.worlds.insert(world) {
                open.extend(self.moves(world));
            }
        }
    }

    /// Whether the future gets a signal however the background waits are ordered.
    fn must_end(&self, slot: usize) -> bool {
        self.worlds
            .iter()
            .all(|&world| world.taken[slot].is_some() || self.moves(world).next().is_some())
    }

    fn set_has_a_signal(&self) -> bool {
        let objects = || self.lists[FUTURES..].iter().flatten();
        let has_one = |world: &World| objects().any(|&object| world.counts[object] > 0);
        self.worlds.iter().all(|world| world.set_holds_one() || has_one(world))
    }

    /// A wait on the set has ended, after which the set holds nothing.
    fn observe_served(&mut self, seen: Option<usize>) {
        let lists = self.lists.clone();
        let serve = |world: &mut World, key: usize| {
            let holder = FUTURES + key;
            world.taken[holder].take().or_else(|| world.take_first(&lists[holder])).is_some()
        };
        self.set_may_take = false;
        self.observe(|world| match seen {
            Some(key) => serve(world, key) && !world.set_holds_one(),
            None => !(0..KEYS).any(|key| serve(world, key)),
        });
    }

    /// After `Pending`, a signal may be on its way to the set.
    fn observe_poll(&mut self, poll: Poll<usize>) {
        self.set_may_take = true;
        match poll {
            Poll::Ready(key) => self.observe_served(Some(key)),
            Poll::Pending => self.observe(|_| true),
        }
    }
}

fn check(calls: Vec<Call>) -> Result {
    let events = [Event::new()?, Event::auto_reset()?, Event::auto_reset()?];
    let semaphores = [Semaphore::new(0, MAXIMUM[3])?, Semaphore::new(0, MAXIMUM[4])?];
    let objects = [handles(&events), handles(&semaphores)].concat();
    let listed = |list: &[usize]| list.iter().map(|&object| objects[object]).collect::<Vec<_>>();
    let object_of =
        |first: Option<Signaled<'_>>| objects.iter().position(|o| first.is_some_and(|f| f.is(o)));
    let mut futures: [Option<(WaitFuture<'_>, Task)>; FUTURES] = Default::default();
    let signal = |model: &mut Model, object: usize| {
        let accepted = match object.checked_sub(FIRST_SEMAPHORE) {
            Some(semaphore) => semaphores[semaphore].release(1).is_ok(),
            None => events[object].set().is_ok(),
        };
        model.observe(|world| world.signal(object) == accepted);
    };
    // With the task that `poll_wait` left pending.
    let mut set = WaitSet::new()?;
    let mut stream = None::<Task>;
    let mut model =
        Model { worlds: [World::default()].into(), lists: Default::default(), set_may_take: false };

    // At the end everything is given back, and then counted.
    let ending = (0..FUTURES).map(Call::Drop).chain((0..KEYS).map(Call::Remove));
    let counting = (0..MAXIMUM.len()).flat_map(|object| vec![Call::Wait(vec![object]); 8]);
    for call in calls.into_iter().chain(ending).chain(counting) {
        match call {
            Call::Signal(object) => signal(&mut model, object),
            Call::Reset(object) => {
                events[object].reset()?;
                model.observe(|world| {
                    world.counts[object] = 0;
                    true
                });
            }
            Call::Wait(list) => {
                let seen = object_of(wait_for_handles(&listed(&list), ZERO)?);
                model.observe(|world| world.take_first(&list) == seen);
            }
            Call::Start(slot, list, habit) if futures[slot].is_none() => {
                let mut wait = wait_for_handles_async(&listed(&list), None);
                let task = Task::with(habit);
                let seen = match task.poll(&mut wait) {
                    Poll::Ready(first) => Some(object_of(first?).unwrap()),
                    Poll::Pending => {
                        futures[slot] = Some((wait, task));
                        model.lists[slot] = list.clone();
                        None
                    }
                };
                model.observe(|world| world.take_first(&list) == seen);
            }
            Call::Start(slot, ..) | Call::Poll(slot) | Call::Cancel(slot) => {
                let Some((mut wait, task)) = futures[slot].take() else { continue };
                let first = if let Call::Cancel(_) = call {
                    wait.cancel()
                } else if model.must_end(slot) {
                    task.finish(wait)
                } else if let Poll::Ready(first) = task.poll(&mut wait) {
                    first
                } else {
                    futures[slot] = Some((wait, task));
                    continue;
                };
                let seen = object_of(first?);
                model.lists[slot].clear();
                model.observe(|world| world.taken[slot].take() == seen);
            }
            Call::Drop(slot) => {
                futures[slot] = None;
                model.lists[slot].clear();
                model.observe(|world| world.give_back(slot));
            }
            Call::Insert(key, object) => {
                let list = &mut model.lists[FUTURES + key];
                assert_eq!(set.insert(key, &objects[object]).is_ok(), list.is_empty());
                stream.take_if(|_| list.is_empty()).iter().for_each(Task::await_wake);
                list.resize(1, object);
                model.observe(|_| true);
            }
            Call::Remove(key) => {
                let removed = set.remove(&key);
                let list = std::mem::take(&mut model.lists[FUTURES + key]);
                assert_eq!(removed.as_ref().is_ok_and(|&removed| !removed), list.is_empty());
                stream.take_if(|_| !list.is_empty()).iter().for_each(Task::await_wake);
                model.observe(|world| world.give_back(FUTURES + key) == removed.is_ok());
            }
            Call::WaitForAll(list) => {
                let seen = wait_for_all_handles(&listed(&list), ZERO)?.is_some();
                model.observe(|world| world.take_all(&list) == seen);
            }
            Call::PollSet(habit) => {
                let task = Task::with(habit);
                let poll = task.poll(&mut poll_fn(|cx| set.poll_wait(cx)))?;
                stream = poll.is_pending().then_some(task);
                model.observe_poll(poll);
            }
            Call::DropSetFuture(polled, object) => {
                let mut wait = set.wait_async(None);
                if let Some(habit) = polled {
                    model.observe_poll(Task::with(habit).poll(&mut wait)?.map(Option::unwrap));
                    stream.take().iter().for_each(Task::await_wake);
                    signal(&mut model, object);
                    drop(wait);
                    model.set_may_take = false;
                    model
                        .observe(|world| (FUTURES..FUTURES + KEYS).all(|key| world.give_back(key)));
                } else {
                    drop(wait);
                    signal(&mut model, object);
                }
            }
            Call::AwaitStream => {
                stream.take_if(|_| model.set_has_a_signal()).iter().for_each(Task::await_wake);
            }
            Call::WaitOnSet | Call::SleepOnSet => {
                let may_sleep = matches!(call, Call::SleepOnSet);
                let timeout = if may_sleep { Duration::from_micros(50) } else { Duration::ZERO };
                model.observe_served(set.wait(timeout)?);
                stream.take().iter().for_each(Task::await_wake);
            }
        }
    }
    Ok(())
}

#[test]
fn every_result_fits_the_model() {
    let _watchdog = watchdog();
    // PROPTEST_CASES and PROPTEST_RNG_SEED run more, or others.
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let sequences = prop::collection::vec(call(), 0..80);
    TestRunner::new(config).run(&sequences, |calls| Ok(check(calls)?)).unwrap();
}
