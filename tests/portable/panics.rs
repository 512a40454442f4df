//! The caller's code panics wherever the crate calls it, and nothing is lost.

use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use waitany::*;

use crate::support::*;

fn panics<T>(work: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

#[test]
fn a_wakers_panic_escapes_from_no_call_on_a_set() -> Result {
    let _watchdog = watchdog();
    let jobs = semaphores(3, 0);
    let waker = waker_fn(|| panic!("on purpose"));
    let mut set = set_of(&jobs[..2]);
    type Call<'a> = &'a dyn Fn(&mut WaitSet<usize>) -> Result;
    let calls: [Call<'_>; 4] = [
        &|set| set.insert(2, &jobs[2]),
        &|set| set.remove(&0).map(drop),
        &|set| set.wait(ZERO).map(drop),
        &|set| block_on(set.wait_async(ms(1))).map(drop),
    ];
    for call in calls {
        assert!(set.poll_wait(&mut Context::from_waker(&waker)).is_pending());
        call(&mut set)?;
        jobs[2].release(1)?;
        assert_eq!((set.wait(None)?, set.wait(ZERO)?), (Some(2), None));
    }
    Ok(())
}

#[test]
fn a_waker_that_panics_when_it_is_dropped_loses_no_signal() -> Result {
    struct Bomb;
    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("on purpose");
        }
    }
    /// Leaves the last reference to the waker with the future.
    fn start<F: Future + Unpin>(future: F) -> F {
        let mut task = Task::new();
        task.waker = Waker::from(Arc::new(Bomb));
        task.start(future)
    }
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 9)?;
    assert!(!start(semaphore.wait_async(None)).cancel()?);
    drop(Task::new().start(start(semaphore.wait_async(GENEROUS))));

    // The set's signal wakes one reference, and the one of its timeout is dropped at the end.
    let mut set = set_of(&[&semaphore]);
    let wait = start(set.wait_async(GENEROUS));
    semaphore.release(1)?;
    std::thread::sleep(ms(50));
    assert_eq!(block_on(wait)?, Some(0));
    Ok(())
}

/// How many more calls of a key's traits succeed before one panics.
static FUSE: AtomicIsize = AtomicIsize::new(-1);

struct Key(usize);

fn burn() {
    assert_ne!(FUSE.fetch_sub(1, SeqCst), 0);
}

impl Clone for Key {
    fn clone(&self) -> Self {
        burn();
        Self(self.0)
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        burn();
        (self.0 / 2).hash(state);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        burn();
        self.0 == other.0
    }
}

impl Eq for Key {}

#[test]
fn a_key_that_panics_leaves_the_set_whole() {
    alone(|| {
        set_hook(Box::new(|_| {}));
        let jobs = semaphores(12, 0);
        let mut set = WaitSet::new()?;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let number = random.usize(..jobs.len());
            let was_there = set.contains(&Key(number));
            let call = random.u8(..4);
            let mut served = 0;
            jobs[number].release(1)?;
            FUSE.store(random.isize(-1..3), SeqCst);
            let panicked = panics(|| match call {
                0 => drop(set.insert(Key(number), &jobs[number])),
                1 => drop(set.remove(&Key(number))),
                2 => served = set.wait(ZERO).unwrap().iter().count(),
                _ => served = block_on(set.wait_async(ZERO)).unwrap().iter().count(),
            });
            FUSE.store(-1, SeqCst);
            let is_there = if panicked || call > 1 { was_there } else { call == 0 };
            assert_eq!(set.contains(&Key(number)), is_there);
            assert_eq!(set.keys().filter(|key| set.contains(key)).count(), set.len());
            served += set.wait(ZERO)?.iter().count();
            assert_eq!((served, drain(&jobs[number])), (is_there.into(), (!is_there).into()));
        }
        Ok(())
    });
}

#[test]
fn a_key_that_panics_when_it_is_dropped_is_removed_and_its_signal_given_back() -> Result {
    static IS_ARMED: AtomicBool = AtomicBool::new(false);
    #[derive(Clone, PartialEq, Eq, Hash)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            assert!(!IS_ARMED.swap(false, SeqCst), "on purpose");
        }
    }
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 9)?;
    let mut set = WaitSet::new()?;
    let task = Task::new();
    for is_signaled in [true, false] {
        set.insert(Bomb, &semaphore)?;
        assert!(matches!(set.poll_wait(&mut task.context()), Poll::Pending));
        if is_signaled {
            semaphore.release(1)?;
        }
        IS_ARMED.store(true, SeqCst);
        assert!(panics(|| set.remove(&Bomb)));
        task.await_wake();
        assert_eq!((set.len(), drain(&semaphore)), (0, is_signaled.into()));
    }
    Ok(())
}
