use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use waitany::*;

use crate::support::*;

#[test]
fn it_takes_from_all_or_from_none() -> Result {
    let _watchdog = watchdog();
    let manual = Event::new()?;
    let auto = Event::auto_reset()?;
    let semaphore = Semaphore::new(2, 9)?;
    let list = [semaphore.handle(), auto.handle(), manual.handle()];
    auto.set()?;
    for timeout in [ms(0), ms(20)] {
        let start = Instant::now();
        assert_eq!(wait_for_all_handles(&list, timeout)?, None);
        assert!(start.elapsed() >= timeout);
    }
    let all = during(|| manual.set(), || wait_for_all_handles(&list, None))?;
    assert!(!all.unwrap().is_abandoned());
    assert_eq!((drain(&semaphore), auto.wait(ZERO)?, manual.wait(ZERO)?), (1, false, true));
    Ok(())
}

#[test]
fn it_holds_nothing_while_it_sleeps() -> Result {
    let _watchdog = watchdog();
    let forks = semaphores(2, 0);
    thread::scope(|scope| {
        let both = scope.spawn(|| wait_for_all_handles(&handles(&forks), None));
        for fork in [&forks[0], &forks[1], &forks[0]] {
            fork.release(1)?;
            thread::sleep(ms(30));
            assert!(fork.wait(ZERO)? && !both.is_finished());
        }
        forks.iter().try_for_each(|fork| fork.release(1).map(drop))?;
        assert!(both.join().unwrap()?.is_some());
        Ok(())
    })
}

#[test]
fn five_threads_that_each_need_two_of_five_never_deadlock_or_share() -> Result {
    let _watchdog = watchdog();
    let forks = [(); 5].map(|()| (Semaphore::new(1, 1).unwrap(), AtomicBool::new(false)));
    let dine = |seat: usize| -> Result {
        let pair = [&forks[seat], &forks[(seat + 1) % 5]];
        for _ in 0..500 {
            assert!(wait_for_all_handles(&pair.map(|(fork, _)| fork.handle()), None)?.is_some());
            assert!(pair.iter().all(|(_, is_used)| !is_used.swap(true, SeqCst)));
            thread::yield_now();
            for (fork, is_used) in pair {
                is_used.store(false, SeqCst);
                fork.release(1)?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| (0..5).for_each(|seat| _ = scope.spawn(move || dine(seat).unwrap())));
    assert!(forks.iter().all(|(fork, _)| drain(fork) == 1));
    Ok(())
}

#[test]
fn it_mixes_with_timers_processes_inputs_and_sockets() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = std::io::pipe()?;
    let (near, mut far) = tcp_pair()?;
    let input = Input::new(reader)?;
    let socket = Socket::new(near)?;
    let timer = Timer::after(ms(999_999))?;
    let semaphore = Semaphore::new(1, 1)?;
    let mut child = child(&["sleep"]).spawn()?;
    let process = Process::from_child(&mut child)?;
    let list = [
        semaphore.handle(),
        input.handle(),
        socket.handle(),
        socket.writable(),
        timer.handle(),
        process.handle(),
    ];

    let steps: [&mut dyn FnMut() -> Result; 3] =
        [&mut || writer.write_all(b"x"), &mut || child.kill(), &mut || timer.set(ZERO)];
    for step in steps {
        step()?;
        assert_eq!(wait_for_all_handles(&list, ms(10))?, None);
    }
    assert!(during(|| far.write_all(b"x"), || wait_for_all_handles(&list, None))?.is_some());
    assert_eq!((drain(&semaphore), input.try_read(&mut [0])?, timer.tick()?), (0, 1, 1));
    child.wait().map(drop)
}

#[test]
fn a_source_that_was_seen_signaled_need_not_stay_so() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(0))?;
    let event = Event::auto_reset()?;
    let clear_then_set = || {
        let_threads_fall_asleep();
        timer.tick().and_then(|_| event.set())
    };
    let all = during(clear_then_set, || {
        wait_for_all_handles(&[event.handle(), timer.handle()], GENEROUS)
    })?;
    assert!(all.is_some());
    Ok(())
}

#[test]
fn an_object_listed_twice_counts_once() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(2, 9)?;
    let timer = Timer::after(ms(1))?;
    let clone = semaphore.clone();
    let list = [semaphore.handle(), timer.handle(), clone.handle(), timer.handle()];
    for _ in 0..2 {
        assert!(wait_for_all_handles(&list, None)?.is_some());
    }
    assert_eq!(wait_for_all_handles(&list, ZERO)?, None);
    Ok(())
}

#[test]
fn an_empty_list_is_done_at_once_and_65_are_refused() -> Result {
    let _watchdog = watchdog();
    assert!(wait_for_all_handles(&[], None)?.is_some());
    let jobs = semaphores(65, 1);
    assert_error(
        wait_for_all_handles(&handles(&jobs), None),
        ErrorKind::InvalidInput,
        &["65", "64"],
    );
    assert!(wait_for_all_handles(&handles(&jobs[..64]), None)?.is_some());
    assert_eq!(jobs.iter().map(drain).sum::<usize>(), 1);
    Ok(())
}
