//! Wakers that behave as badly as they may.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;

use waitany::*;

use crate::support::*;

/// Runs `misbehave` with each kind of source, which it signals by the function that it is given.
/// Meanwhile so many other waits are pending that some share its thread. Those must go on.
fn among_other_waits(misbehave: impl Fn(Handle<'static>, &(dyn Fn() + Sync))) -> Result {
    let event: &Event = Box::leak(Box::new(Event::new()?));
    let timer: &Timer = Box::leak(Box::new(Timer::after(ms(1_000_000))?));
    let bystanders = Timer::after(ms(1_000_000))?;
    let task = Task::new();
    let waits: Vec<_> = (0..8).map(|_| task.start(bystanders.wait_async(None))).collect();
    misbehave(event.handle(), &|| event.set().unwrap());
    misbehave(timer.handle(), &|| timer.set(ms(1)).unwrap());
    bystanders.set(ZERO)?;
    waits.iter().for_each(|_| task.await_wake());
    Ok(())
}

fn start_with<F: Future + Unpin>(waker: &Waker, mut future: F) -> F {
    assert!(Pin::new(&mut future).poll(&mut Context::from_waker(waker)).is_pending());
    future
}

#[test]
fn a_waker_that_panics_stops_nothing() {
    alone(|| {
        among_other_waits(|handle, signal| {
            let (woken, was_woken) = mpsc::channel();
            let waker = waker_fn(move || {
                woken.send(()).unwrap();
                panic!("this waker panics on purpose");
            });
            let wait = start_with(&waker, wait_for_handles_async(&[handle], None));
            signal();
            was_woken.recv().unwrap();
            assert!(block_on(wait).unwrap().is_some());
        })
    });
}

#[test]
fn a_waker_that_blocks_holds_no_lock() {
    alone(|| {
        among_other_waits(|handle, signal| {
            let (entered, has_entered) = mpsc::channel();
            let (release, released) = mpsc::channel();
            let released = Mutex::new(released);
            let waker = waker_fn(move || {
                entered.send(()).unwrap();
                released.lock().unwrap().recv().unwrap()
            });
            let other = Timer::after(ms(1_000_000)).unwrap();
            let task = Task::new();
            let wait = start_with(&waker, wait_for_handles_async(&[handle], None));
            let neighbours: Vec<_> = (0..8).map(|_| task.start(other.wait_async(None))).collect();
            thread::scope(|scope| {
                scope.spawn(signal);
                has_entered.recv().unwrap();
                drop(neighbours);
                drop(task.start(other.wait_async(None)));
                assert!(wait.cancel().unwrap().is_some());
                release.send(()).unwrap();
            });
        })
    });
}

/// Runs `act` on the future from inside its own waker.
fn from_inside_wake<F: Future + Unpin + Send + 'static>(
    future: F,
    signal: &dyn Fn(),
    act: fn(F) -> bool,
) -> bool {
    let slot = Arc::new(Mutex::new(None));
    let (sender, outcome) = mpsc::channel();
    let waker = waker_fn({
        let slot = Arc::clone(&slot);
        move || {
            let future = slot.lock().unwrap().take();
            future.into_iter().for_each(|future| sender.send(act(future)).unwrap());
        }
    });
    *slot.lock().unwrap() = Some(start_with(&waker, future));
    signal();
    outcome.recv().unwrap()
}

#[test]
fn a_waker_may_poll_its_own_future() {
    alone(|| {
        among_other_waits(|handle, signal| {
            assert!(from_inside_wake(
                wait_for_handles_async(&[handle], None),
                signal,
                |mut wait| { matches!(Task::new().poll(&mut wait), Poll::Ready(Ok(Some(_)))) }
            ));
        })
    });
}

#[test]
fn a_waker_may_drop_its_own_future_and_others() {
    alone(|| {
        among_other_waits(|handle, signal| {
            let idle: &Timer = Box::leak(Box::new(Timer::after(ms(1_000_000)).unwrap()));
            let others: Vec<_> = (0..8).map(|_| Task::new().start(idle.wait_async(None))).collect();
            let wait = Box::pin(async move {
                let _others = others;
                wait_for_handles_async(&[handle], None).await
            });
            assert!(from_inside_wake(wait, signal, |_dropped| true));
        })
    });
}

#[test]
fn a_waker_may_poll_and_drop_its_own_set() {
    alone(|| {
        among_other_waits(|handle, signal| {
            let mut set = set_of(&[handle]);
            let wait = Box::pin(async move { set.wait_async(ms(1_000_000)).await });
            assert!(from_inside_wake(wait, signal, |mut wait| {
                matches!(Task::new().poll(&mut wait), Poll::Ready(Ok(Some(0))))
            }));
        })
    });
}

#[test]
fn a_future_moved_between_threads_wakes_its_latest_task() -> Result {
    let _watchdog = watchdog();
    let event = Event::auto_reset()?;
    let (earlier, wait) = thread::scope(|scope| {
        let start = || {
            let task = Task::new();
            let wait = task.start(event.wait_async(None));
            (task, wait)
        };
        scope.spawn(start).join().unwrap()
    });
    let latest = Task::new();
    let wait = latest.start(wait);
    event.set()?;
    assert!(latest.finish(wait)?);
    assert!(!earlier.is_woken_within(ms(0)));
    Ok(())
}

#[test]
fn a_waker_that_blocks_holds_up_no_thread_that_the_same_signal_releases() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let done = Event::new()?;
    let waker = waker_fn({
        let done = done.clone();
        move || assert!(done.wait(None).unwrap())
    });
    let _first_in_line = start_with(&waker, event.wait_async(None));
    thread::scope(|scope| {
        scope.spawn(|| event.wait(None).and_then(|_| done.set()));
        let_threads_fall_asleep();
        event.set()
    })
}

#[test]
fn a_waker_never_runs_inside_its_own_futures_poll() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(1_000_000))?;
    let event = Event::auto_reset()?;
    let task = Task::new();
    let wait = task.start(wait_for_handles_async(&[timer.handle(), event.handle()], None));
    timer.set(ZERO)?;
    task.await_wake();
    timer.set(ms(1_000_000))?;
    event.set()?;
    assert!(task.poll_or_finish(wait)?.unwrap().is(&event));

    // The same when the signal comes between the first check and going to sleep.
    thread::scope(|scope| {
        let (orders, inbox) = mpsc::channel();
        scope.spawn(|| inbox.into_iter().try_for_each(|()| event.set()));
        for round in 0..2000 {
            orders.send(()).unwrap();
            spin(std::time::Duration::from_nanos(round % 100 * 500));
            let list = [timer.handle(), event.handle()];
            assert!(Task::new().poll_or_finish(wait_for_handles_async(&list, None))?.is_some());
        }
        Ok(())
    })
}

#[test]
fn a_waker_that_blocks_holds_up_no_blocking_wait() {
    alone(|| {
        let (near, mut far) = tcp_pair()?;
        let socket = Socket::new(near)?;
        let events = auto_events(200);
        let gate = Timer::after(ms(999_999))?;
        let entered = Event::new()?;
        let done = Event::new()?;
        let waker = waker_fn({
            let entered = entered.clone();
            let done = done.clone();
            move || assert!(entered.set().and_then(|()| done.wait(None)).unwrap())
        });
        fill(socket.get_ref());
        // So many that every background thread with room has one.
        let _waits = [(); 8].map(|()| start_with(&waker, gate.wait_async(None)));
        let mut armed_before = set_of(&events[100..]);
        assert_eq!(armed_before.wait(ms(10))?, None);
        gate.set(ZERO)?;
        entered.wait(None)?;
        let_threads_fall_asleep();

        assert_eq!(during(|| events[199].set(), || armed_before.wait(None))?, Some(99));
        drop(armed_before);
        let mut set = set_of(&events);
        for key in [199, 0, 199] {
            assert_eq!(set.wait(ms(10))?, None);
            assert_eq!(during(|| events[key].set(), || set.wait(None))?, Some(key));
        }
        let write = || {
            let_threads_fall_asleep();
            std::io::Write::write_all(&mut far, b"x")
        };
        during(write, || wait_for_handles(&[socket.handle(), socket.writable()], None))?;
        done.set()
    });
}
