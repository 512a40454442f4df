//! The system calls of a set do not grow with its sockets.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use waitany::*;

use super::pipes_and_children::silent_fifo;
use crate::support::*;

const SOCKETS: usize = 200;

/// A socket and its peer.
type Pair = (Socket<UnixStream>, UnixStream);

/// A set of the sockets, an event and a timer.
fn many_sockets() -> Result<(WaitSet<usize>, Vec<Pair>)> {
    os::allow_many_handles();
    let pair = |_| UnixStream::pair().and_then(|(near, far)| Ok((Socket::new(near)?, far)));
    let pairs: Vec<_> = (0..SOCKETS).map(pair).collect::<Result<_>>()?;
    let mut set = set_of(&pairs.iter().map(|(socket, _)| socket).collect::<Vec<_>>());
    set.insert(SOCKETS, &Event::new()?)?;
    set.insert(SOCKETS + 1, &Timer::after(ms(999_999))?)?;
    Ok((set, pairs))
}

#[test]
fn sockets_stay_signaled_and_take_turns_with_and_without_a_terminal() {
    alone(|| {
        let (mut set, pairs) = many_sockets()?;
        let (input, mut type_in) = os::terminal();
        let terminal = SOCKETS + 2;
        type_in("x");
        input.wait(None)?;
        pairs.iter().try_for_each(|(_, far)| (&mut &*far).write_all(b"x"))?;
        // Both directions, so that more are ready than one call fetches.
        (0..SOCKETS).try_for_each(|at| set.insert(1000 + at, &pairs[at].0.writable()))?;
        for has_terminal in [false, true, false, true] {
            if has_terminal {
                set.insert(terminal, &input)?
            } else {
                _ = set.remove(&terminal)?
            }
            let count = 2 * SOCKETS + usize::from(has_terminal);
            for _ in 0..3 {
                let served: std::collections::HashSet<usize> =
                    (0..count).map(|_| set.wait(None).unwrap().unwrap()).collect();
                assert_eq!(served.len(), count);
            }
        }
        (0..SOCKETS).try_for_each(|at| set.remove(&(1000 + at)).map(drop))?;
        pairs.iter().try_for_each(|(socket, _)| socket.get_ref().read_exact(&mut [0]))?;
        input.try_read(&mut [0])?;
        assert_eq!((set.wait(ZERO)?, set.wait(ms(5))?), (None, None));
        assert_eq!(during(|| (&pairs[7].1).write_all(b"x"), || set.wait(None))?, Some(7));
        Ok(())
    });
}

#[test]
fn another_thread_wakes_a_set_that_sleeps_on_sockets_with_and_without_a_fifo() {
    alone(|| {
        let (mut set, _pairs) = many_sockets()?;
        let event = Event::auto_reset()?;
        let semaphore = Semaphore::new(0, 1)?;
        let timer = Timer::after(ms(999_999))?;
        set.insert(1000, &event)?;
        set.insert(1001, &semaphore)?;
        set.insert(1002, &timer)?;
        let signals: [&(dyn Fn() -> Result + Sync); 3] =
            [&|| event.set(), &|| semaphore.release(1).map(drop), &|| timer.set(ms(1))];
        let wake_by_each = |set: &mut WaitSet<usize>| -> Result {
            for (key, signal) in (1000..).zip(signals).cycle().take(6) {
                let once_asleep = || {
                    std::thread::sleep(ms(100));
                    signal()
                };
                assert_eq!(during(once_asleep, || set.wait(None))?, Some(key));
                timer.set(ms(999_999))?;
            }
            Ok(())
        };
        wake_by_each(&mut set)?;
        set.insert(1003, &silent_fifo()?)?;
        wake_by_each(&mut set)
    });
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_wait_makes_one_call_and_with_a_fifo_at_most_two_and_never_lists_the_sockets() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use libc::{SYS_epoll_ctl, SYS_epoll_pwait, SYS_fcntl, SYS_pselect6};

    use super::seccomp::{intercept, real};

    static CALLS: AtomicUsize = AtomicUsize::new(0);
    static MOST_SELECTED: AtomicUsize = AtomicUsize::new(0);
    fn counted<const CALL: i64>(arguments: [usize; 6]) -> isize {
        CALLS.fetch_add(1, SeqCst);
        real(CALL, arguments)
    }
    alone(|| {
        let (mut set, pairs) = many_sockets()?;
        let (reader, _writer) = std::io::pipe()?;
        set.insert(SOCKETS + 3, &Input::new(reader)?)?;
        assert_eq!(set.wait(ms(1))?, None);
        intercept(SYS_epoll_pwait, counted::<SYS_epoll_pwait>);
        intercept(SYS_epoll_ctl, counted::<SYS_epoll_ctl>);
        intercept(SYS_fcntl, counted::<SYS_fcntl>);
        intercept(SYS_pselect6, |arguments @ [end, read, ..]| {
            let words = unsafe { std::slice::from_raw_parts(read as *const u64, end.div_ceil(64)) };
            MOST_SELECTED
                .fetch_max(words.iter().map(|word| word.count_ones() as usize).sum(), SeqCst);
            counted::<SYS_pselect6>(arguments)
        });
        let calls_of_a_wait = |set: &mut WaitSet<usize>, at: usize, is_awaited: bool| {
            let before = CALLS.load(SeqCst);
            let wait = || if is_awaited { block_on(set.wait_async(None)) } else { set.wait(None) };
            assert_eq!(during(|| (&pairs[at].1).write_all(b"x"), wait).unwrap(), Some(at));
            let calls = CALLS.load(SeqCst) - before;
            pairs[at].0.get_ref().read_exact(&mut [0]).unwrap();
            calls
        };
        (0..20).for_each(|at| assert!(calls_of_a_wait(&mut set, at, false) <= 1));
        set.insert(SOCKETS + 2, &silent_fifo()?)?;
        (0..20).for_each(|at| assert!(calls_of_a_wait(&mut set, at, false) <= 2));

        // An average, since the reactor's calls may come just before or after a wait ends.
        let calls_of_an_await = |set: &mut WaitSet<usize>| -> usize {
            // The first await hands each descriptor to the reactor.
            drop(Task::new().start(set.wait_async(None)));
            let calls: Vec<usize> = (0..=20).map(|at| calls_of_a_wait(set, at, true)).collect();
            assert!(calls.iter().all(|&calls| calls <= 16), "{calls:?}");
            calls[1..].iter().sum::<usize>() / 20
        };
        let calls = calls_of_an_await(&mut set);
        assert!(calls <= 7, "{calls}");
        set.remove(&(SOCKETS + 2))?;
        // A check, arming the last socket again, the reactor's sleep, and a second check.
        let calls = calls_of_an_await(&mut set);
        assert!(calls <= 4, "{calls}");

        let task = Task::new();
        let waits: Vec<_> =
            pairs.iter().map(|(socket, _)| task.start(socket.wait_async(None))).collect();
        (&pairs[0].1).write_all(b"x")?;
        assert!(task.finish(waits.into_iter().next().unwrap())?);
        assert!(MOST_SELECTED.load(SeqCst) <= 4, "{MOST_SELECTED:?}");
        Ok(())
    });
}

#[test]
fn a_reactor_that_has_only_sockets_hears_of_a_new_deadline_or_terminal() {
    alone(|| {
        let (near, mut far) = UnixStream::pair()?;
        let (input, mut type_in) = os::terminal();
        let socket = Socket::new(near)?;
        let task = Task::new();
        let pending = task.start(socket.wait_async(None));
        for _ in 0..3 {
            std::thread::sleep(ms(20));
            assert!(!block_on(Event::new()?.wait_async(ms(5)))?);
            std::thread::sleep(ms(20));
            let wait = task.start(input.wait_async(None));
            std::thread::sleep(ms(3));
            type_in("x");
            assert!(task.finish(wait)?);
            input.try_read(&mut [0])?;
        }
        far.write_all(b"x")?;
        assert!(task.finish(pending)?);
        Ok(())
    });
}

#[test]
fn a_socket_that_is_closed_under_a_forgotten_wait_fails_no_other() {
    use std::os::fd::AsFd;
    alone(|| {
        let handles = os::handle_count();
        let (doomed, _silent) = UnixStream::pair()?;
        let wait = Task::new().start(wait_for_handles_async(&[doomed.as_fd().into()], None));
        std::mem::forget(wait);
        drop(doomed);
        // This one gets its number.
        let (heir, mut far) = UnixStream::pair()?;
        assert_not_signaled(heir.as_fd().into());
        let wait = || block_on(wait_for_handles_async(&[heir.as_fd().into()], None));
        assert!(during(|| far.write_all(b"x"), wait)?.is_some());

        // Sets leave no descriptor behind. The reactor, which stays, has at most two.
        (0..20).for_each(|_| assert_signaled(heir.as_fd().into()));
        assert!(os::handle_count() <= handles + 3 + 2);
        Ok(())
    });
}
