//! Sharing a signal with other libraries, with `nohup` and with forked children.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_IGN, SIGINT, sigaction, siginfo_t};
use waitany::*;

use super::signals::{HANDLED, counting_handler, sigint_action};
use crate::support::*;

static CHAINED: AtomicUsize = AtomicUsize::new(0);
static SAVED_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Another library's handler, which calls the one that it has replaced. Gives that one.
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

fn restore(action: &sigaction) {
    assert_eq!(unsafe { sigaction(SIGINT, action, null_mut()) }, 0);
}

/// How a forked child ends that gets SIGINT and never uses the crate. It exits with `HANDLED`.
fn interrupt_a_fork() -> ExitStatus {
    let mut status = 0;
    unsafe {
        match libc::fork() {
            0 => {
                libc::raise(SIGINT);
                libc::_exit(HANDLED.load(SeqCst) as i32)
            }
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    ExitStatus::from_raw(status)
}

#[test]
fn a_new_catcher_comes_in_front_of_a_later_handler_and_then_gives_way() {
    alone_with(os::private_console, || {
        let first = CtrlC::new()?;
        unsafe { libc::signal(SIGINT, counting_handler()) };
        let second = CtrlC::new()?;
        assert_ne!(sigint_action().sa_flags & libc::SA_ONSTACK, 0);
        os::interrupt_self();
        assert!(first.take().is_some() && second.take().is_some() && HANDLED.load(SeqCst) == 0);
        drop((first, second));
        assert_eq!(sigint_action().sa_sigaction, counting_handler());
        Ok(())
    });
}

#[test]
fn our_handler_restored_by_others_does_what_the_earlier_one_did() {
    alone_with(os::private_console, || {
        for earlier in [counting_handler(), SIG_IGN, SIG_DFL] {
            unsafe { libc::signal(SIGINT, earlier) };
            let ours = CtrlC::new()?;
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
        drop(CtrlC::new()?);
        assert_eq!(sigint_action().sa_sigaction, SIG_DFL);
        Ok(())
    });
}

#[test]
fn a_later_handler_that_calls_ours_neither_ends_the_process_nor_loops() {
    alone_with(os::private_console, || {
        let ours = CtrlC::new()?;
        install_chaining_handler();
        os::interrupt_self();
        assert!(ours.take().is_some());
        drop(ours);
        os::interrupt_self();
        // Now theirs is both before ours and after it.
        drop(CtrlC::new()?);
        os::interrupt_self();
        let ours = CtrlC::new()?;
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
        let ctrl_c = CtrlC::new()?;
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
        let (before, ctrl_c, after) = (Signals::shutdown()?, CtrlC::new()?, Signals::shutdown()?);
        os::send_to_self(Signal::Hangup);
        os::interrupt_self();
        assert_eq!(
            (before.take(), after.take(), ctrl_c.take()),
            (None, None, Some(Interrupt::CtrlC))
        );
        assert!(Command::new("sh").args(["-c", "kill -HUP $$"]).status()?.success());
        drop(ctrl_c);
        assert_eq!(sigint_action().sa_sigaction, SIG_IGN);
        os::send_to_self(Signal::Terminate);
        assert_eq!(after.take(), Some(Signal::Terminate));
        Ok(())
    });
}

#[test]
fn each_signal_is_restored_when_its_own_last_catcher_goes() {
    alone_with(os::private_console, || {
        for number in [SIGINT, libc::SIGTERM] {
            unsafe { libc::signal(number, counting_handler()) };
        }
        let (ctrl_c, set) = (CtrlC::new()?, set_of(&[Signals::shutdown()?]));
        let handled_after_both = || {
            [Signal::Interrupt, Signal::Terminate].into_iter().for_each(os::send_to_self);
            HANDLED.swap(0, SeqCst)
        };
        assert_eq!(handled_after_both(), 0);
        drop(set);
        assert_eq!(handled_after_both(), 1);
        drop(ctrl_c);
        assert_eq!(handled_after_both(), 2);
        Ok(())
    });
}
