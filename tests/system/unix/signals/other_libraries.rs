//! Sharing a signal with other libraries, with `nohup` and with forked children.

use std::collections::HashSet;
use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use libc::{SIG_DFL, SIG_IGN, SIGINT, sigaction, siginfo_t};
use waitany::*;

use super::{HANDLED, counting_handler, interrupt_a_fork, restore, sigint_action, swap};
use crate::support::*;

static CHAINED: AtomicUsize = AtomicUsize::new(0);
static SAVED_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Another library's handler, which calls the one that it has replaced. Returns that one.
fn install_chaining_handler() -> sigaction {
    type WithInfo = extern "C" fn(i32, *mut siginfo_t, *mut c_void);
    extern "C" fn chain(number: i32, info: *mut siginfo_t, context: *mut c_void) {
        CHAINED.fetch_add(1, SeqCst);
        unsafe {
            std::mem::transmute::<usize, WithInfo>(SAVED_HANDLER.load(SeqCst))(
                number, info, context,
            )
        };
    }
    let saved = sigint_action();
    SAVED_HANDLER.store(saved.sa_sigaction, SeqCst);
    let mut theirs = saved;
    theirs.sa_sigaction = chain as WithInfo as usize;
    restore(&theirs);
    saved
}

#[test]
fn a_new_catcher_comes_in_front_of_a_later_handler_and_then_gives_way() {
    alone_with(os::private_console, || {
        let first = catch_interrupts()?;
        unsafe { libc::signal(SIGINT, counting_handler()) };
        let second = catch_interrupts()?;
        os::interrupt_self();
        assert!(first.take().is_some() && second.take().is_some() && HANDLED.load(SeqCst) == 1);
        drop((first, second));
        assert_eq!(sigint_action().sa_sigaction, counting_handler());
        Ok(())
    });
}

#[test]
fn our_handler_restored_by_others_does_what_the_earlier_one_did() {
    alone_with(os::private_console, || {
        for earlier in [counting_handler(), SIG_DFL] {
            unsafe { libc::signal(SIGINT, earlier) };
            let ours = catch_interrupts()?;
            let saved = install_chaining_handler();
            drop(ours);
            restore(&saved);
            if earlier == SIG_DFL {
                assert_eq!(interrupt_a_fork().signal(), Some(SIGINT));
            } else {
                os::interrupt_self();
                assert_eq!(HANDLED.load(SeqCst), 1);
            }
        }
        drop(catch_interrupts()?);
        assert_eq!(sigint_action().sa_sigaction, SIG_DFL);
        Ok(())
    });
}

#[test]
fn a_later_handler_that_calls_ours_neither_ends_the_process_nor_loops() {
    alone_with(os::private_console, || {
        let ours = catch_interrupts()?;
        install_chaining_handler();
        os::interrupt_self();
        assert!(ours.take().is_some());
        drop(ours);
        os::interrupt_self();
        // Now theirs is both before ours and after it.
        drop(catch_interrupts()?);
        os::interrupt_self();
        let ours = catch_interrupts()?;
        install_chaining_handler();
        drop(ours);
        os::interrupt_self();
        assert_eq!(CHAINED.load(SeqCst), 4);
        Ok(())
    });
}

#[test]
fn a_forked_child_behaves_as_if_we_had_no_handler() {
    alone_with(os::private_console, || {
        let ctrl_c = catch_interrupts()?;
        assert_eq!(interrupt_a_fork().signal(), Some(SIGINT));
        assert!(!ctrl_c.wait(ms(20))?);
        drop(ctrl_c);

        unsafe { libc::signal(SIGINT, counting_handler()) };
        let signals = Signals::shutdown()?;
        assert_eq!(interrupt_a_fork().code(), Some(1));
        assert!(!signals.wait(ms(20))?);
        Ok(())
    });
}

#[test]
fn under_nohup_nothing_arrives_and_children_still_ignore_it() {
    alone_with(os::private_console, || {
        for number in [libc::SIGHUP, SIGINT] {
            unsafe { libc::signal(number, SIG_IGN) };
        }
        let signals = Signals::shutdown()?;
        os::send_to_self(Signal::Hangup);
        os::interrupt_self();
        assert_eq!(signals.take(), None);
        assert!(Command::new("sh").args(["-c", "kill -HUP $$"]).status()?.success());
        assert_eq!(sigint_action().sa_sigaction, SIG_IGN);
        os::send_to_self(Signal::Terminate);
        assert_eq!(signals.take(), Some(Signal::Terminate));
        Ok(())
    });
}

#[test]
fn each_signal_is_restored_when_its_own_last_catcher_goes() {
    alone_with(os::private_console, || {
        for number in [SIGINT, libc::SIGTERM] {
            unsafe { libc::signal(number, counting_handler()) };
        }
        let ctrl_c = catch_interrupts()?;
        let set = set_of(&[Signals::shutdown()?]);
        let is_restored = |signal| swap(signal, None).sa_sigaction == counting_handler();
        let restored = || [Signal::Interrupt, Signal::Terminate].map(is_restored);
        assert_eq!(restored(), [false, false]);
        drop(set);
        assert_eq!(restored(), [false, true]);
        drop(ctrl_c);
        assert_eq!(restored(), [true, true]);
        Ok(())
    });
}

#[test]
fn signals_that_arrive_together_do_not_nest_on_the_small_stack() {
    alone_with(os::private_console, || {
        let signals = Signals::shutdown()?;
        let sent = [Signal::Terminate, Signal::Hangup, Signal::Interrupt];
        unsafe {
            // The three frames overflow only on some processors, so check the cause as well.
            assert_eq!(libc::sigismember(&sigint_action().sa_mask, libc::SIGTERM), 1);
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            sent.into_iter().for_each(os::send_to_self);
            assert_eq!(signals.take(), None, "a blocked signal does not arrive");
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        }
        let taken: HashSet<Signal> = std::iter::from_fn(|| signals.take()).collect();
        assert_eq!(taken, sent.into());
        Ok(())
    });
}

/// Three threads raise the signal while this one makes and drops catchers. Returns how many times.
pub fn raise_while_catchers_come_and_go(signal: Signal) -> Result<usize> {
    let end = Instant::now() + ms(1500);
    let raised = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while Instant::now() < end {
                    os::send_to_self(signal);
                    raised.fetch_add(1, SeqCst);
                }
            });
        }
        while Instant::now() < end {
            Signals::new(&[signal])?;
        }
        Result::Ok(())
    })?;
    Ok(raised.into_inner())
}

#[test]
fn no_race_runs_the_default_action_of_a_program_that_has_a_handler() {
    alone_with(os::private_console, || {
        unsafe { libc::signal(libc::SIGTERM, counting_handler()) };
        raise_while_catchers_come_and_go(Signal::Terminate)?;
        // The same with a handler that calls the one of ours that replaced the default.
        let first = catch_interrupts()?;
        install_chaining_handler();
        drop(first);
        raise_while_catchers_come_and_go(Signal::Interrupt)?;
        assert!(HANDLED.load(SeqCst) > 0 && CHAINED.load(SeqCst) > 0);
        Ok(())
    });
}

#[test]
fn a_hook_between_catchers_runs_whichever_of_them_are_left() {
    alone_with(os::private_console, || {
        let first = catch_interrupts()?;
        unsafe { signal_hook_registry::register(SIGINT, || _ = HANDLED.fetch_add(1, SeqCst)) }?;
        let reached = || {
            os::interrupt_self();
            (first.take().is_some(), HANDLED.swap(0, SeqCst))
        };
        for dropped_first in 0..2 {
            let mut later = vec![catch_interrupts()?, catch_interrupts()?];
            later.remove(dropped_first);
            assert_eq!(reached(), (true, 1));
            drop(later);
            assert_eq!(reached(), (true, 1));
        }
        drop(first);
        os::interrupt_self();
        assert_eq!(HANDLED.load(SeqCst), 1);
        Ok(())
    });
}

#[test]
fn no_drop_restores_the_default_action_while_a_catcher_lives() {
    alone_with(os::private_console, || {
        unsafe { libc::signal(SIGINT, counting_handler()) };
        let first = catch_interrupts()?;
        unsafe { libc::signal(SIGINT, SIG_DFL) };
        drop(catch_interrupts()?);
        os::interrupt_self();
        assert!(first.take().is_some());
        drop(first);
        assert_eq!(sigint_action().sa_sigaction, SIG_DFL);
        Ok(())
    });
}

#[test]
fn a_handler_that_removes_itself_and_calls_ours_does_not_end_the_process() {
    alone_with(os::private_console, || {
        let ours = catch_interrupts()?;
        install_chaining_handler();
        drop(ours);
        let mut once = sigint_action();
        once.sa_flags |= libc::SA_RESETHAND;
        restore(&once);
        os::interrupt_self();
        assert_eq!(CHAINED.load(SeqCst), 1);
        Ok(())
    });
}

#[test]
fn only_different_earlier_handlers_count_towards_the_limit() {
    alone_with(os::private_console, || {
        // These are never called.
        let catch_over = |handler: usize| {
            unsafe { libc::signal(SIGINT, 0x1000 + handler) };
            Signals::shutdown().map(drop)
        };
        (0..1000).try_for_each(|round| catch_over(round % 32))?;
        assert_error(catch_over(32), std::io::ErrorKind::Other, &["limit is 32"]);
        assert_eq!(sigint_action().sa_sigaction, 0x1000 + 32);
        catch_over(0)
    });
}

#[test]
fn a_signal_counts_once_and_only_for_the_catchers_that_were_there() {
    alone_with(os::private_console, || {
        let first = catch_interrupts()?;
        os::interrupt_self();
        let second = catch_interrupts()?;
        assert_eq!(second.take(), None);
        os::interrupt_self();
        assert_eq!((first.take(), first.take()), (Some(Signal::Interrupt), None));
        Ok(())
    });
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "`sigaction` is not an atomic swap on macOS")]
fn the_last_drop_erases_no_handler_that_another_thread_is_installing() {
    alone_with(os::private_console, || {
        let end = Instant::now() + ms(1500);
        let step = AtomicUsize::new(0);
        let await_step = |number| {
            while step.load(SeqCst) < number {
                std::thread::yield_now();
            }
        };
        while Instant::now() < end {
            unsafe { libc::signal(SIGINT, SIG_DFL) };
            let catcher = catch_interrupts()?;
            step.store(0, SeqCst);
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    step.store(1, SeqCst);
                    await_step(2);
                    spin(std::time::Duration::from_nanos(fastrand::u64(..4000)));
                    unsafe { libc::signal(SIGINT, counting_handler()) };
                });
                await_step(1);
                step.store(2, SeqCst);
                drop(catcher);
            });
            assert_eq!(sigint_action().sa_sigaction, counting_handler());
        }
        Ok(())
    });
}

#[test]
fn a_handler_installed_after_ours_stays() {
    alone(|| {
        let ctrl_c = catch_interrupts()?;
        unsafe { libc::signal(libc::SIGINT, counting_handler()) };
        drop(ctrl_c);
        assert_eq!(sigint_action().sa_sigaction, counting_handler());
        Ok(())
    });
}
