//! Handles, threads and memory. Each test counts them in a process of its own.

use waitany::*;

use crate::support::*;

#[test]
fn ten_thousand_rounds_leak_no_handle_thread_or_memory() {
    alone(|| {
        let round = |number: usize| -> Result {
            let event = Event::new()?;
            let timer = Timer::after(ms(1_000_000))?;
            let task = Task::new();
            let wait =
                task.start(wait_for_handles_async(&[event.handle(), timer.handle()], GENEROUS));
            match number % 10 {
                0..4 => drop(wait),
                4..8 => assert!(wait.cancel()?.is_none()),
                8 => assert!(event.set().and_then(|()| task.finish(wait))?.is_some()),
                _ => assert!(set_of(&[&timer]).poll_wait(&mut task.context()).is_pending()),
            }
            Ok(())
        };
        let handles = os::handle_count();
        let threads = os::thread_count();

        // First, the counters must notice a leak.
        let (stop, stopped) = std::sync::mpsc::channel::<()>();
        let leak = std::io::pipe()?;
        assert_eq!(os::handle_count(), handles + 2);
        let (start, started) = std::sync::mpsc::channel();
        let named = std::thread::Builder::new().name("waitany-leak".into());
        let thread = named.spawn(move || start.send(()).map(|()| stopped.recv()))?;
        started.recv().unwrap();
        assert_eq!(os::thread_count(), threads + 1);
        drop((leak, stop, thread));

        (0..1000).try_for_each(round)?;
        let bytes = heap_bytes();
        (0..10_000).try_for_each(round)?;
        assert!(heap_bytes() < bytes + 10_000, "{bytes} bytes grew to {}", heap_bytes());
        eventually("idle threads have ended", || os::thread_count() == threads);
        eventually("all handles are closed", || os::handle_count() == handles);
        // The threads come back on demand.
        assert!(block_on(Timer::after(ms(20))?.wait_async(None))?);
        Ok(())
    });
}

#[test]
fn a_pending_wait_outlasts_the_idle_life_of_threads() {
    alone(|| {
        let timer = Timer::after(ms(1_000_000))?;
        let task = Task::new();
        let wait = task.start(timer.wait_async(None));
        assert!(!block_on(timer.wait_async(ms(5)))?);
        assert!(!block_on(timer.wait_async(ms(4500)))?);
        timer.set(ms(1))?;
        assert!(task.finish(wait)?);
        Ok(())
    });
}

#[test]
fn a_thousand_pending_waits_share_32_threads() {
    alone(|| {
        let threads = os::thread_count();
        let shared = Event::new()?;
        let own = auto_events(1000);
        for same_object in [false, true] {
            let task = Task::new();
            let waits: Vec<_> = (0..1000)
                .map(|index| (if same_object { &shared } else { &own[index] }, index as u64))
                .map(|(event, index)| task.start(event.wait_async(ms(1_000_000 + index))))
                .collect();
            assert!(os::thread_count() <= threads + 32, "{} threads", os::thread_count());
            if same_object {
                shared.set()?
            } else {
                own.iter().try_for_each(Event::set)?
            }
            waits.iter().for_each(|_| task.await_wake());
            assert!(waits.into_iter().all(|wait| block_on(wait).unwrap()));
        }
        Ok(())
    });
}

#[test]
fn a_set_of_ten_thousand_keeps_to_its_threads_and_memory() {
    alone(|| {
        let threads = os::thread_count();
        let bytes = heap_bytes();
        let events = manual_events(10_000);
        let mut set = set_of(&events);
        for round in 0..3 {
            assert_eq!(set.wait(ms(1))?, None);
            assert!(os::thread_count() <= threads + 160, "{} threads", os::thread_count());
            assert!(heap_bytes() <= bytes + 512 * 10_000, "{} bytes", heap_bytes() - bytes);
            for key in (round..10_000).step_by(7) {
                set.remove(&key)?;
                set.insert(key, &events[key])?;
            }
        }
        Ok(())
    });
}

#[test]
fn abandoned_waits_leave_nothing_behind_in_their_source() {
    alone(|| {
        let event = Event::new()?;
        let timer = Timer::after(ms(1_000_000))?;
        let task = Task::new();
        let list = [event.handle(), timer.handle()];
        let _first_in_line = task.start(wait_for_handles_async(&list, None));
        let churn = |rounds| {
            (0..rounds).for_each(|_| drop(task.start(wait_for_handles_async(&list, GENEROUS))))
        };
        churn(100);
        let bytes = heap_bytes();
        churn(2000);
        assert!(heap_bytes() < bytes + 8000, "{bytes} bytes grew to {}", heap_bytes());
        Ok(())
    });
}

#[test]
fn a_blocking_wait_on_a_signaled_list_allocates_nothing() {
    alone(|| {
        let events = manual_events(64);
        let list = handles(&events);
        events[63].set()?;
        let_threads_fall_asleep();
        let before = allocations();
        assert!(events[63].wait(None)? && wait_for_handles(&list, GENEROUS)?.is_some());
        assert_eq!(allocations(), before);
        Ok(())
    });
}
