//! The races that every back end must survive.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::system::{Level, check, check_with_threads};
use super::{Task, final_count, released_soon};
use crate::sys::sync::{self, Mutex, lock, spawn_foreground};
use crate::*;

type Boxed = Pin<Box<dyn Future<Output = bool> + Send>>;

fn owned_wait(semaphore: &Semaphore) -> Boxed {
    let semaphore = semaphore.clone();
    Box::pin(async move { semaphore.wait_async(None).await.unwrap() })
}

fn set_of(sources: &[&dyn Waitable]) -> WaitSet<usize> {
    let mut set = WaitSet::new().unwrap();
    sources.iter().enumerate().for_each(|(key, source)| set.insert(key, source).unwrap());
    set
}

fn is_pending(set: &mut WaitSet<usize>) -> bool {
    set.poll_wait(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[test]
fn a_signal_wakes_the_latest_task() {
    check(|| {
        let semaphore = released_soon()?;
        let mut wait = semaphore.wait_async(None);
        if Task::default().poll(&mut wait).is_pending() {
            assert!(Task::default().finish(wait)?);
        }
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn dropping_loses_no_signal() {
    check(|| {
        let semaphore = released_soon()?;
        let taken = Task::default().poll(&mut semaphore.wait_async(None)).is_ready();
        assert_eq!(usize::from(taken) + final_count(&semaphore), 1);
        Ok(())
    });
}

#[test]
fn cancelling_hands_the_signal_over_or_leaves_it() {
    check(|| {
        let semaphore = released_soon()?;
        let mut wait = semaphore.wait_async(None);
        let taken = Task::default().poll(&mut wait).is_ready() || wait.cancel()?;
        assert_eq!(usize::from(taken) + final_count(&semaphore), 1);
        Ok(())
    });
}

#[test]
fn a_wait_that_follows_a_cancelled_one_gets_the_signal() {
    check(|| {
        let semaphore = released_soon()?;
        if Task::default().poll(&mut semaphore.wait_async(None)).is_pending() {
            Task::default().finish(semaphore.wait_async(None))?;
        }
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn one_wait_takes_one_of_two_signals() {
    check(|| {
        let semaphores = [released_soon()?, released_soon()?];
        let wait = wait_for_handles_async(&semaphores.each_ref().map(Waitable::handle), None);
        let index = Task::default().finish(wait)?.unwrap().index();
        assert_eq!((final_count(&semaphores[index]), final_count(&semaphores[1 - index])), (0, 1));
        Ok(())
    });
}

#[test]
fn a_signal_passes_from_a_dropped_wait_to_its_neighbour() {
    check(|| {
        let semaphore = Semaphore::new(0, 9)?;
        let task = Task::default();
        let mut first = owned_wait(&semaphore);
        let mut second = owned_wait(&semaphore);
        assert!(
            Task::default().poll(&mut first).is_pending() && task.poll(&mut second).is_pending()
        );
        spawn_foreground(move || drop(first));
        semaphore.release(1)?;
        assert!(task.finish(second));
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn a_waker_and_the_owner_may_both_drop_the_wait() {
    struct DropsItsWait(Mutex<Option<Boxed>>);
    impl Wake for DropsItsWait {
        fn wake(self: Arc<Self>) {
            let wait = lock(&self.0).take();
            drop(wait);
        }
    }
    check(|| {
        let semaphore = Semaphore::new(0, 9)?;
        let task = Arc::new(DropsItsWait(Mutex::new(None)));
        let mut wait = owned_wait(&semaphore);
        assert!(wait.as_mut().poll(&mut Context::from_waker(&task.clone().into())).is_pending());
        *lock(&task.0) = Some(wait);
        spawn_foreground(move || task.wake());
        semaphore.release(1)?;
        Task::default().finish(semaphore.wait_async(None))?;
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn a_blocking_wait_that_times_out_takes_the_signal_or_leaves_it() {
    check(|| {
        let semaphore = released_soon()?;
        spawn_foreground(sync::let_timeouts_pass);
        assert_eq!(usize::from(semaphore.wait(sync::LONG)?) + final_count(&semaphore), 1);
        Ok(())
    });
}

#[test]
fn a_set_is_woken_for_each_signal() {
    check(|| {
        let semaphore = released_soon()?;
        let mut set = set_of(&[&semaphore]);
        assert_eq!(set.wait(None)?, Some(0));
        let same = semaphore.clone();
        spawn_foreground(move || assert!(same.release(1).is_ok()));
        Task::default().finish(poll_fn(|cx| set.poll_wait(cx)))?;
        drop(set);
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn a_zero_timeout_sees_an_earlier_signal() {
    check(|| {
        let semaphore = Semaphore::new(0, 9)?;
        let mut set = set_of(&[&semaphore]);
        assert_eq!(set.wait(Timeout::ZERO)?, None);
        assert!(is_pending(&mut set));
        semaphore.release(1)?;
        assert_eq!((set.wait(Timeout::ZERO)?, set.wait(Timeout::ZERO)?), (Some(0), None));
        Ok(())
    });
}

#[test]
fn a_removed_entry_loses_no_signal_and_leaves_none_to_its_successor() {
    check(|| {
        let semaphore = released_soon()?;
        let idle = Semaphore::new(0, 9)?;
        let mut set = set_of(&[&semaphore]);
        let taken = !is_pending(&mut set);
        set.remove(&0)?;
        set.insert(0, &idle)?;
        assert_eq!(set.wait(Timeout::ZERO)?, None);
        assert_eq!(usize::from(taken) + final_count(&semaphore), 1);
        Ok(())
    });
}

#[test]
fn a_signal_passes_from_a_dropped_set_to_another() {
    check(|| {
        let semaphore = Semaphore::new(0, 9)?;
        let mut first = set_of(&[&semaphore]);
        let mut second = set_of(&[&semaphore]);
        assert!(is_pending(&mut first) && is_pending(&mut second));
        spawn_foreground(move || drop(first));
        semaphore.release(1)?;
        assert!(second.wait(None)?.is_some());
        drop(second);
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn a_sets_dropped_future_holds_nothing() {
    check(|| {
        let semaphore = released_soon()?;
        let mut set = set_of(&[&semaphore]);
        let is_served = Task::default().poll(&mut set.wait_async(None)).is_ready();
        assert_eq!(usize::from(is_served) + final_count(&semaphore), 1);
        Ok(())
    });
}

#[test]
fn a_blocking_set_holds_nothing_between_waits() {
    check(|| {
        let semaphores = [released_soon()?, released_soon()?];
        let mut set = set_of(&[&semaphores[0], &semaphores[1]]);
        let key = set.wait(None)?.unwrap();
        assert_eq!((final_count(&semaphores[key]), final_count(&semaphores[1 - key])), (0, 1));
        Ok(())
    });
}

// On Windows, the three entries of these two make a second group.
#[test]
fn an_entry_that_moves_to_another_group_keeps_its_signal() {
    check_with_threads(2, || {
        let idle = Event::new()?;
        let semaphore = released_soon()?;
        let mut set = set_of(&[&idle, &idle, &semaphore]);
        if is_pending(&mut set) {
            set.remove(&0)?;
            assert_eq!(set.wait(None)?, Some(2));
        }
        drop(set);
        assert_eq!(final_count(&semaphore), 0);
        Ok(())
    });
}

#[test]
fn an_entry_that_is_always_signaled_overtakes_no_other() {
    check_with_threads(2, || {
        let greedy = Event::new()?;
        let idle = Event::new()?;
        let late = Event::auto_reset()?;
        let mut set = set_of(&[&greedy, &idle, &late]);
        greedy.set()?;
        assert_eq!(set.wait(None)?, Some(0));
        late.set()?;
        assert_eq!(set.wait(None)?, Some(2));
        Ok(())
    });
}

#[test]
fn an_event_that_is_seen_to_be_reset_is_not_served() {
    check(|| {
        let event = Event::new()?;
        let mut set = set_of(&[&event]);
        assert!(is_pending(&mut set));
        event.set()?;
        let same = event.clone();
        spawn_foreground(move || same.reset().unwrap());
        if !event.wait(Timeout::ZERO)? {
            assert_eq!(set.wait(Timeout::ZERO)?, None);
        }
        Ok(())
    });
}

#[test]
fn a_level_that_has_lapsed_ends_no_wait_and_its_return_does() {
    check(|| {
        let level = Level::new()?;
        let task = Task::default();
        let mut wait = wait_for_handles_async(&[level.handle()], None);
        assert!(task.poll(&mut wait).is_pending());
        level.set(true);
        level.set(false);
        assert!(task.poll(&mut wait).is_pending());
        level.set(true);
        assert!(task.finish(wait)?.is_some());
        Ok(())
    });
}

#[test]
fn a_level_that_has_lapsed_is_not_served_and_its_return_is() {
    check(|| {
        let level = Level::new()?;
        let mut set = set_of(&[&level.handle()]);
        assert!(is_pending(&mut set));
        level.set(true);
        level.set(false);
        let task = Task::default();
        let mut next = poll_fn(|cx| set.poll_wait(cx));
        assert!(task.poll(&mut next).is_pending());
        level.set(true);
        task.await_wake();
        task.finish(next).map(drop)
    });
}

#[test]
fn a_wait_for_all_wakes_for_the_last_signal() {
    check(|| {
        let semaphores = [released_soon()?, released_soon()?];
        assert!(
            wait_for_all_handles(&semaphores.each_ref().map(Waitable::handle), None)?.is_some()
        );
        assert_eq!(semaphores.each_ref().map(final_count), [0, 0]);
        Ok(())
    });
}

#[test]
fn a_wait_for_all_takes_from_all_or_from_none() {
    check(|| {
        let semaphores = [Semaphore::new(1, 9)?, Semaphore::new(1, 9)?];
        let rival = semaphores.clone();
        let won = Arc::new(Mutex::new(false));
        spawn_foreground({
            let won = Arc::clone(&won);
            move || *lock(&won) = rival[1].wait(Timeout::ZERO).unwrap()
        });
        let list = semaphores.each_ref().map(Waitable::handle);
        let took_all = wait_for_all_handles(&list, Timeout::ZERO)?.is_some();
        assert_eq!(semaphores.each_ref().map(final_count), [usize::from(!took_all), 0]);
        assert_ne!(took_all, *lock(&won));
        Ok(())
    });
}

#[test]
fn two_waits_for_all_in_opposite_orders_both_end() {
    fn dine(first: &Semaphore, second: &Semaphore) {
        assert!(wait_for_all_handles(&[first.handle(), second.handle()], None).unwrap().is_some());
        assert_eq!((first.release(1).unwrap(), second.release(1).unwrap()), (0, 0));
    }
    check(|| {
        let forks = [Semaphore::new(1, 9)?, Semaphore::new(1, 9)?];
        let same = forks.clone();
        spawn_foreground(move || dine(&same[1], &same[0]));
        dine(&forks[0], &forks[1]);
        assert_eq!(forks.each_ref().map(final_count), [1, 1]);
        Ok(())
    });
}

#[test]
fn a_background_thread_that_ends_as_work_comes_loses_none() {
    check(|| {
        sync::let_timeouts_pass();
        let level = Level::new()?;
        let task = Task::default();
        assert!(task.poll(&mut wait_for_handles_async(&[level.handle()], None)).is_pending());
        let mut second = wait_for_handles_async(&[level.handle()], None);
        assert!(task.poll(&mut second).is_pending());
        level.set(true);
        task.await_wake();
        task.finish(second).map(drop)
    });
}
