//! Sets that share their sources with other consumers.

use std::io::Write;

use waitany::*;

use crate::support::*;

fn free(semaphores: &[Semaphore]) -> usize {
    semaphores.iter().map(drain).sum()
}

/// Releases each, and gives a set that would take them the time to do so.
fn release_each(semaphores: &[Semaphore]) -> Result {
    semaphores.iter().try_for_each(|semaphore| semaphore.release(1).map(drop))?;
    std::thread::sleep(ms(50));
    Ok(())
}

#[test]
fn a_busy_workers_set_leaves_its_peers_their_jobs() -> Result {
    let _watchdog = watchdog();
    type Wait = fn(&mut WaitSet<usize>) -> Result<Option<usize>>;
    let waits: [Wait; 3] =
        [|set| set.wait(None), |set| set.wait(ZERO), |set| block_on(set.wait_async(None))];
    for wait in waits {
        let jobs = semaphores(10, 1);
        let mut set = set_of(&jobs);
        assert_eq!(wait(&mut set)?, Some(0));
        std::thread::sleep(ms(50));
        assert_eq!(free(&jobs), 9);
    }
    Ok(())
}

#[test]
fn after_a_blocking_wait_a_set_holds_nothing() -> Result {
    let _watchdog = watchdog();
    let jobs = semaphores(64, 0);
    let mut set = set_of(&jobs);
    for was_polled_before in [false, true] {
        if was_polled_before {
            assert!(set.poll_wait(&mut Task::new().context()).is_pending());
        }
        assert_eq!(set.wait(ms(10))?, None);
        release_each(&jobs)?;
        assert_eq!(free(&jobs), 64);
    }
    assert!(during(|| release_each(&jobs), || set.wait(None))?.is_some());
    assert_eq!(free(&jobs), 63);
    Ok(())
}

#[test]
fn a_pending_set_holds_at_most_one_for_each_64_entries_and_gives_them_back() -> Result {
    let _watchdog = watchdog();
    for size in [10, 200] {
        let jobs = semaphores(size, 0);
        let task = Task::new();
        let mut set = set_of(&jobs);
        assert!(set.poll_wait(&mut task.context()).is_pending());
        release_each(&jobs)?;
        task.await_wake();
        let held = size - free(&jobs);
        assert!((1..=size.div_ceil(64)).contains(&held), "{held} of {size}");
        drop(set);
        assert_eq!(free(&jobs), held);
    }
    Ok(())
}

fn reaches_many_sets_and_keys(source: Handle<'_>, signal: impl FnOnce() -> Result) -> Result {
    const MANY: usize = 10_000;
    let task = Task::new();
    os::allow_many_handles();
    let mut sets: Vec<_> = (0..MANY).map(|_| set_of(&[source])).collect();
    let mut big = set_of(&vec![source; MANY]);
    let waits: Vec<_> =
        sets.iter_mut().chain([&mut big]).map(|set| task.start(set.wait_async(None))).collect();
    signal()?;
    waits.iter().for_each(|_| task.await_wake());
    assert!(waits.into_iter().all(|wait| block_on(wait).unwrap().is_some()));
    assert!((0..600).all(|_| big.wait(None).unwrap().is_some()));
    Ok(())
}

#[test]
fn one_input_may_be_in_thousands_of_pending_sets_and_under_thousands_of_keys() {
    alone(|| {
        let (reader, mut writer) = std::io::pipe()?;
        reaches_many_sets_and_keys(Input::new(reader)?.handle(), || writer.write_all(b"x"))
    });
}

#[test]
fn one_ctrl_c_may_be_in_thousands_of_pending_sets_and_under_thousands_of_keys() {
    alone_with(os::private_console, || {
        reaches_many_sets_and_keys(catch_interrupts()?.handle(), || {
            os::interrupt_self();
            Ok(())
        })
    });
}

#[test]
fn a_shared_pipe_takes_its_turn_beside_an_entry_that_is_always_signaled() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = std::io::pipe()?;
    let greedy = Event::new()?;
    let input = Input::new(reader.try_clone()?)?;
    let mut set = set_of(&[greedy.handle(), input.handle()]);
    greedy.set()?;
    for _ in 0..20 {
        assert_eq!(set.wait(None)?, Some(0));
        writer.write_all(b"x")?;
        assert_eq!((set.wait(None)?, input.try_read(&mut [0; 4])?), (Some(1), 1));
    }
    Ok(())
}

#[test]
fn a_signal_that_poll_wait_took_is_served_first() -> Result {
    let _watchdog = watchdog();
    for timeout in [ZERO, Timeout::INFINITE] {
        let event = Event::auto_reset()?;
        let semaphore = Semaphore::new(0, 9)?;
        let task = Task::new();
        let mut set = set_of(&[event.handle(), semaphore.handle()]);
        assert!(set.poll_wait(&mut task.context()).is_pending());
        semaphore.release(1)?;
        task.await_wake();
        event.set()?;
        assert_eq!((set.wait(timeout)?, event.wait(ZERO)?, drain(&semaphore)), (Some(1), true, 0));
    }
    Ok(())
}

#[test]
fn a_set_whose_poll_was_ready_takes_no_later_signal() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(999_999))?;
    let jobs = Semaphore::new(0, 9)?;
    let task = Task::new();
    let mut set = set_of(&[timer.handle(), jobs.handle()]);
    // The second poll usually comes before the background thread has noticed the timer.
    for _ in 0..200 {
        assert!(set.poll_wait(&mut task.context()).is_pending());
        timer.set(ZERO)?;
        assert_eq!(task.poll_or_finish(std::future::poll_fn(|cx| set.poll_wait(cx)))?, 0);
        jobs.release(1)?;
        assert!(jobs.wait(ZERO)?);
        timer.tick()?;
    }
    Ok(())
}
