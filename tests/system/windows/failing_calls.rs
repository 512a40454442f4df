//! Calls that the kernel refuses.

use std::io::{self, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use waitany::win32::set_event;
use waitany::*;
use windows_sys::Win32::Foundation::{SetLastError, WAIT_FAILED};
use windows_sys::Win32::System::Threading::STACK_SIZE_PARAM_IS_A_RESERVATION;

use super::foreign_objects;
use super::imports::intercept;
use crate::support::*;

const NO_RESOURCES: i32 = 1450;

static REFUSING: AtomicBool = AtomicBool::new(false);

fn fail<T>(code: i32, result: T) -> T {
    unsafe { SetLastError(code as u32) };
    result
}

fn refusing<T>(work: impl FnOnce() -> T) -> T {
    REFUSING.store(true, SeqCst);
    let result = work();
    REFUSING.store(false, SeqCst);
    result
}

/// Also checks that each thread that is let through reserves the stack that the docs state.
fn intercept_threads() {
    intercept!(CreateThread(a: usize, stack: usize, b: usize, c: usize, flags: u32, d: usize) -> usize, |real| {
        assert_eq!(stack, if cfg!(target_pointer_width = "64") { 1 << 20 } else { 192 << 10 });
        assert!(flags & STACK_SIZE_PARAM_IS_A_RESERVATION != 0);
        if REFUSING.load(SeqCst) { fail(NO_RESOURCES, 0) } else { real(a, stack, b, c, flags, d) }
    });
}

#[test]
fn a_refused_thread_fails_the_wait_and_loses_nothing() {
    alone(|| {
        intercept_threads();
        let event = Event::auto_reset()?;
        let task = Task::new();
        assert_os_error(refusing(|| block_on(event.wait_async(None))), NO_RESOURCES);
        assert_os_error(
            refusing(|| block_on(WaitSet::<u8>::new()?.wait_async(GENEROUS))),
            NO_RESOURCES,
        );

        // Once there is one waiter, others share it.
        let first = task.start(event.wait_async(None));
        assert!(!refusing(|| block_on(event.wait_async(ms(200))))?);
        event.set()?;
        assert!(task.finish(first)?);
        Ok(())
    });
}

#[test]
fn a_set_stays_usable_after_a_refused_thread() {
    alone(|| {
        intercept_threads();
        let events = auto_events(200);
        let mut set = WaitSet::new()?;
        events.iter().enumerate().try_for_each(|(key, event)| set.insert(key, event))?;
        assert_os_error(refusing(|| set.wait(None)), NO_RESOURCES);
        events[150].set()?;
        assert_eq!(refusing(|| set.wait(None))?, Some(150));
        assert_eq!(set.wait(ms(1))?, None);
        for key in [0, 70, 199] {
            events[key].set()?;
            assert_eq!(set.wait(None)?, Some(key));
        }
        Ok(())
    });
}

#[test]
fn a_pipe_stays_usable_after_a_refused_thread() {
    alone(|| {
        intercept_threads();
        let (reader, mut writer) = io::pipe()?;
        let input = Input::new(reader)?;
        let mut set = WaitSet::new()?;
        assert_os_error(refusing(|| input.wait(None)), NO_RESOURCES);
        assert_os_error(refusing(|| set.insert((), &input)), NO_RESOURCES);
        set.insert((), &input)?;
        assert_eq!(set.wait(ms(5))?, None);
        writer.write_all(b"x")?;
        assert_eq!((set.wait(None)?, input.try_read(&mut [0; 4])?), (Some(()), 1));
        Ok(())
    });
}

#[test]
fn an_output_pipe_accepts_nothing_when_its_thread_is_refused() {
    alone(|| {
        intercept_threads();
        let (reader, writer) = io::pipe()?;
        let mut output = OutputPipe::new(writer)?;
        assert_os_error(refusing(|| output.try_write(b"lost")), NO_RESOURCES);
        assert_signaled(output.handle());
        output.write_all(b"kept")?;
        drop(output);
        assert_eq!(io::read_to_string(reader)?, "kept");
        Ok(())
    });
}

#[test]
fn a_refused_handle_keeps_its_code_and_loses_nothing() {
    alone(|| {
        intercept!(DuplicateHandle(a: usize, b: usize, c: usize, d: usize, e: u32, f: i32, g: u32) -> i32, |real| {
            if REFUSING.load(SeqCst) { fail(NO_RESOURCES, 0) } else { real(a, b, c, d, e, f, g) }
        });
        intercept!(CreateEventW(a: usize, b: i32, c: i32, d: usize) -> usize, |real| {
            if REFUSING.load(SeqCst) { fail(NO_RESOURCES, 0) } else { real(a, b, c, d) }
        });
        let event = foreign_objects::event(false);
        let mut set = WaitSet::new()?;
        assert_os_error(refusing(Event::new), NO_RESOURCES);
        assert_os_error(refusing(catch_interrupts), NO_RESOURCES);
        assert_os_error(
            refusing(|| block_on(wait_for_handles_async(&[event.handle()], None))),
            NO_RESOURCES,
        );
        set_event(&event)?;
        assert_os_error(refusing(|| set.insert(0, &event)), NO_RESOURCES);
        assert!(set.is_empty());
        set.insert(0, &event)?;
        assert_eq!(set.wait(ZERO)?, Some(0));
        Ok(())
    });
}

/// From now on, every kernel wait that lists this object fails, and says no more than Win32 does.
fn poison(object: impl AsHandle) {
    static POISONED: AtomicUsize = AtomicUsize::new(0);
    POISONED.store(object.as_handle().as_raw_handle() as usize, SeqCst);
    intercept!(WaitForMultipleObjectsEx(count: u32, list: *const usize, a: i32, b: u32, c: i32) -> u32, |real| {
        let poisoned = (0..count as usize).any(|index| unsafe { *list.add(index) } == POISONED.load(SeqCst));
        if poisoned { fail(6, WAIT_FAILED) } else { real(count, list, a, b, c) }
    });
}

#[test]
fn one_failing_handle_fails_only_its_own_wait() {
    alone(|| {
        let events = auto_events(20);
        let tasks = [(); 20].map(|()| Task::new());
        let start = |index: usize| tasks[index].start(events[index].wait_async(None));
        let mut waits: Vec<_> = (0..19).map(start).collect();
        poison(&events[10]);
        // It joins the same waiter, which has to wait anew.
        waits.push(start(19));
        for (index, wait) in waits.into_iter().enumerate().rev() {
            events[index].set()?;
            match index {
                10 => assert_os_error(tasks[index].finish(wait), 6),
                _ => assert!(tasks[index].finish(wait)?),
            }
        }
        assert!(foreign_objects::take(&events[10]));
        Ok(())
    });
}

#[test]
fn one_failing_entry_hides_no_other() {
    alone(|| {
        let events = auto_events(3);
        let mut set = WaitSet::new()?;
        events.iter().enumerate().try_for_each(|(key, event)| set.insert(key, event))?;
        poison(&events[1]);
        events[2].set()?;
        assert_os_error(set.wait(None), 6);
        assert_eq!(set.wait(None)?, Some(2));
        assert!(set.remove(&1)? && set.wait(ms(1))?.is_none());
        Ok(())
    });
}

#[test]
fn a_waiter_whose_every_sleep_fails_reports_it_rather_than_spin() {
    alone(|| {
        intercept!(WaitForMultipleObjectsEx(a: u32, b: usize, c: i32, millis: u32, d: i32) -> u32, |real| {
            if millis == 0 { real(a, b, c, millis, d) } else { fail(NO_RESOURCES, WAIT_FAILED) }
        });
        let event = Event::new()?;
        let mut set = WaitSet::new()?;
        let waits: Vec<_> = (0..50).map(|_| Task::new().start(event.wait_async(None))).collect();
        waits.into_iter().for_each(|wait| assert_os_error(block_on(wait), NO_RESOURCES));
        set.insert(0, &event)?;
        assert_os_error(set.wait(None), NO_RESOURCES);
        event.set()?;
        assert_eq!(set.wait(None)?, Some(0));
        Ok(())
    });
}

#[test]
fn a_refused_interrupt_is_sent_again() {
    alone(|| {
        intercept!(QueueUserAPC(a: usize, b: usize, c: usize) -> u32, |real| {
            if REFUSING.swap(false, SeqCst) { fail(NO_RESOURCES, 0) } else { real(a, b, c) }
        });
        let event = Event::new()?;
        let wait = Task::new().start(event.wait_async(None));
        let_threads_fall_asleep();
        REFUSING.store(true, SeqCst);
        assert!(!wait.cancel()? && !REFUSING.load(SeqCst));
        Ok(())
    });
}

#[test]
fn a_timer_asks_for_high_resolution_and_does_without() {
    alone(|| {
        intercept!(CreateWaitableTimerExW(a: usize, b: usize, flags: u32, c: u32) -> usize, |real| {
            REFUSING.fetch_or(flags & 2 != 0, SeqCst);
            if flags & 2 != 0 { fail(87, 0) } else { real(a, b, flags, c) }
        });
        assert!(Timer::after(ms(2))?.wait(None)? && REFUSING.load(SeqCst));
        Ok(())
    });
}

#[test]
fn a_socket_or_a_catcher_that_is_refused_a_handle_says_so_and_loses_nothing() {
    alone(|| {
        intercept!(CreateEventW(a: usize, b: i32, c: i32, d: usize) -> usize, |real| {
            if REFUSING.load(SeqCst) { fail(NO_RESOURCES, 0) } else { real(a, b, c, d) }
        });
        let (near, mut far) = tcp_pair()?;
        assert_os_error(refusing(Signals::shutdown), NO_RESOURCES);
        assert_os_error(refusing(|| Socket::new(near.try_clone()?)), NO_RESOURCES);

        // A wait for both directions needs a third event.
        let socket = Socket::new(near)?;
        fill(socket.get_ref());
        let mut set = set_of(&[&socket]);
        assert_os_error(refusing(|| set.insert(1, &socket.writable())), NO_RESOURCES);
        assert_eq!(set.wait(ms(10))?, None);
        far.write_all(b"x")?;
        assert_eq!(set.wait(None)?, Some(0));
        Ok(())
    });
}
