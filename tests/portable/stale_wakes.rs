//! A source that stops being signaled between a task's wake and its poll, or that moves.

use std::io::Write;
use std::time::Instant;

use waitany::*;

use crate::support::*;

/// After `signal` and `clear`, waits must still be pending, and must end after another `signal`.
fn stays_pending(
    source: Handle<'_>,
    mut signal: impl FnMut() -> Result,
    clear: impl Fn() -> Result,
) -> Result {
    let mut set = set_of(&[source]);
    let [for_list, for_set, for_cancel] = [(); 3].map(|()| Task::new());
    let list_wait = for_list.start(wait_for_handles_async(&[source], None));
    let cancelled = for_cancel.start(wait_for_handles_async(&[source], None));
    let set_wait = for_set.start(set.wait_async(None));
    signal()?;
    [&for_list, &for_set, &for_cancel].into_iter().for_each(Task::await_wake);
    clear()?;
    let list_wait = for_list.start(list_wait);
    let set_wait = for_set.start(set_wait);
    assert_eq!(cancelled.cancel()?, None);
    signal()?;
    assert!(for_list.finish(list_wait)?.is_some() && for_set.finish(set_wait)?.is_some());
    Ok(())
}

#[test]
fn a_timer_that_was_moved_on() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(3_600_000))?;
    stays_pending(timer.handle(), || timer.set(ms(1)), || timer.set(ms(3_600_000)))
}

#[test]
fn an_input_that_was_drained() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = std::io::pipe()?;
    let input = Input::new(reader)?;
    stays_pending(input.handle(), || writer.write_all(b"x"), || input.try_read(&mut [0]).map(drop))
}

#[test]
fn a_socket_that_was_drained() -> Result {
    let _watchdog = watchdog();
    let (near, mut far) = tcp_pair()?;
    let socket = Socket::new(near)?;
    let drain = || std::io::Read::read_exact(&mut socket.get_ref(), &mut [0]);
    stays_pending(socket.handle(), || far.write_all(b"x"), drain)
}

#[test]
fn an_interrupt_that_was_taken() {
    alone_with(os::private_console, || {
        let ctrl_c = catch_interrupts()?;
        let interrupt = || {
            os::interrupt_self();
            Ok(())
        };
        stays_pending(ctrl_c.handle(), interrupt, || {
            ctrl_c.take().map(drop).ok_or(std::io::ErrorKind::Other.into())
        })
    });
}

#[test]
fn a_timer_that_another_thread_moves_reaches_every_kind_of_wait() -> Result {
    let _watchdog = watchdog();
    let (reader, _writer) = std::io::pipe()?;
    let timer = Timer::after(ms(999_999))?;
    let input = Input::new(reader)?;
    let beside_an_input = || set_of(&[input.handle(), timer.handle()]).wait(None);
    assert_eq!(during(|| timer.set(ms(1)), beside_an_input)?, Some(1));
    for wait in EVERY_WAY {
        timer.set(ms(999_999))?;
        assert!(during(|| timer.set(ms(1)), || wait(timer.handle(), Timeout::INFINITE))?);

        // Moved later, it must not come at its old time. That shows only if the move comes before
        // the old time, so a machine that stalls gets a longer lead.
        let mut lead = ms(50);
        let mut was_moved_in_time = false;
        while !was_moved_in_time {
            let old = Instant::now() + lead;
            let new = old + ms(100);
            timer.set(old)?;
            let postpone = || timer.set(new).map(|()| was_moved_in_time = Instant::now() < old);
            let ended = during(postpone, || {
                wait(timer.handle(), Timeout::INFINITE).map(|_| Instant::now())
            })?;
            assert!(ended >= if was_moved_in_time { new } else { old });
            assert!(timer.wait(None)? && Instant::now() >= new);
            lead *= 2;
        }
    }
    Ok(())
}
