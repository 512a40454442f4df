//! Runtimes, programs and libraries that go away with waits pending.

use std::cell::RefCell;
use std::ffi::CStr;
use std::process::Stdio;
use std::sync::mpsc;
use std::{env, thread};

use waitany::*;

use crate::support::*;

#[test]
fn a_runtime_can_shut_down_with_waits_pending() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 99)?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    for _ in 0..20 {
        let (semaphore, mut set) = (semaphore.clone(), set_of(&[&semaphore]));
        runtime.spawn(async move { semaphore.wait_async(None).await });
        runtime.spawn(async move { set.wait_async(None).await });
    }
    // Tasks run in order, so all of the above have started when this one has.
    runtime.block_on(runtime.spawn(async {}))?;
    semaphore.release(10)?;
    thread::sleep(ms(20));
    drop(runtime);
    assert_eq!(drain(&semaphore), 10);
    Ok(())
}

#[test]
fn main_can_return_with_waits_pending() -> Result {
    let _watchdog = watchdog();
    for steps in [
        &["leave-waits-pending"][..],
        &["leave-a-write-pending"],
        &["leave-waits-pending", "exit=0"],
    ] {
        let mut child = child(steps).stdin(Stdio::piped()).spawn()?;
        let _silent_stdin = child.stdin.take();
        assert!(child.wait()?.success());
    }
    Ok(())
}

/// See `tests/fixtures/plugin.rs` for the functions.
fn stays_loaded_after(function: &CStr) -> bool {
    let name = [env::consts::DLL_PREFIX, "test_plugin", env::consts::DLL_SUFFIX].concat();
    os::call_and_unload(&example_path(&name), function)
}

#[test]
#[cfg_attr(all(unix, target_feature = "crt-static"), ignore = "a static program loads no library")]
fn a_library_stays_loaded_once_it_has_a_thread() {
    alone(|| {
        let threads = os::thread_count();
        // macOS never unloads a library that has thread-locals, and musl never unloads any.
        assert_eq!(
            stays_loaded_after(c"do_nothing"),
            cfg!(any(target_os = "macos", target_env = "musl"))
        );
        assert!(stays_loaded_after(c"wait_briefly"));
        eventually("its thread has ended", || os::thread_count() == threads);
        Ok(())
    });
}

#[test]
#[cfg_attr(all(unix, target_feature = "crt-static"), ignore = "a static program loads no library")]
fn a_library_stays_loaded_once_it_has_a_handler() {
    alone_with(os::private_console, || {
        assert!(stays_loaded_after(c"catch_interrupts"));
        os::interrupt_self();
        Ok(())
    });
}

#[test]
#[cfg_attr(all(unix, target_feature = "crt-static"), ignore = "a static program loads no library")]
fn a_librarys_set_does_not_hold_up_exit() {
    alone(|| {
        assert!(stays_loaded_after(c"keep_a_set"));
        Ok(())
    });
}

#[test]
#[cfg_attr(all(unix, target_feature = "crt-static"), ignore = "a static program loads no library")]
fn no_call_from_a_destructor_at_exit_panics_or_waits() {
    alone_with(os::private_console, || {
        assert!(stays_loaded_after(c"keep_everything"));
        Ok(())
    });
}

#[test]
fn a_thread_locals_destructor_can_block_on_a_small_set() {
    struct WaitOnDrop(mpsc::Sender<Option<usize>>);
    impl Drop for WaitOnDrop {
        fn drop(&mut self) {
            let event = Event::new().unwrap();
            let timer = Timer::after(ms(50)).unwrap();
            self.0.send(set_of(&[event.handle(), timer.handle()]).wait(None).unwrap()).unwrap();
        }
    }
    thread_local!(static LAST: RefCell<Option<WaitOnDrop>> = const { RefCell::new(None) });
    // Alone, so that there is no idle background thread to use.
    alone(|| {
        let (sender, outcome) = mpsc::channel();
        thread::spawn(|| LAST.set(Some(WaitOnDrop(sender))));
        assert_eq!(outcome.recv(), Ok(Some(1)));
        Ok(())
    });
}

#[test]
fn a_thread_locals_destructor_can_block_look_and_drop() {
    struct Later(Option<Box<dyn FnOnce()>>);
    impl Drop for Later {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }
    thread_local!(static LAST: RefCell<Later> = const { RefCell::new(Later(None)) });
    alone(|| {
        let (sender, outcome) = mpsc::channel();
        let (near, _far) = tcp_pair()?;
        let socket = Socket::new(near)?;
        let (reader, _writer) = std::io::pipe()?;
        let input = Input::new(reader)?;
        thread::spawn(move || {
            let events = auto_events(200);
            let mut big = set_of(&[&[input.handle()], &handles(&events)[..]].concat());
            assert!(big.poll_wait(&mut Task::new().context()).is_pending());
            let_threads_fall_asleep();
            let work = move || {
                let timer = Timer::after(ms(20)).unwrap();
                assert_eq!(big.wait(ZERO).unwrap(), None);
                drop(big);
                assert!(!input.wait(ZERO).unwrap() && !socket.wait(ms(5)).unwrap());
                assert!(wait_for_all_handles(&[timer.handle()], None).unwrap().is_some());
                sender.send(()).unwrap();
            };
            LAST.with_borrow_mut(|later| later.0 = Some(Box::new(work)));
        });
        assert_eq!(outcome.recv(), Ok(()));
        Ok(())
    });
}
