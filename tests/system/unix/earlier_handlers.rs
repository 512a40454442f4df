//! An earlier handler that ours runs gets what it asked the kernel for.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SA_ONSTACK, SA_RESETHAND, SA_RESTART, SIG_DFL, SIG_IGN, SIGINT};
use waitany::*;

use super::handlers::interrupt_a_fork;
use super::notices::{SIGNALS, assert_reaches_once, swap};
use super::signals::{HANDLED, counting_handler, sigint_action};
use crate::support::*;

type Handler = extern "C" fn(i32);

/// macOS does not tell that a handler is for one delivery.
const REPORTS_ONE_SHOT: bool = !cfg!(target_os = "macos");

#[test]
fn one_that_installs_itself_again_hides_no_catcher() {
    static FLAGS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn again(number: i32) {
        HANDLED.fetch_add(1, SeqCst);
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        (action.sa_sigaction, action.sa_flags) = (again as Handler as _, FLAGS.load(SeqCst) as _);
        unsafe { libc::sigaction(number, &action, std::ptr::null_mut()) };
    }
    alone_with(os::private_console, || {
        // As `signal` does it on BSD and in glibc, and as on System V.
        for flags in [SA_RESTART, SA_RESETHAND | libc::SA_NODEFER] {
            FLAGS.store(flags as usize, SeqCst);
            for signal in SIGNALS {
                swap(signal, Some((again as Handler as usize, flags)));
                let catcher = Signals::new(&[signal])?;
                (0..3).for_each(|_| assert_reaches_once(signal, &[&catcher]));
                drop(catcher);
                assert_eq!(swap(signal, None).sa_sigaction, again as Handler as usize);
            }
        }
        Ok(())
    });
}

#[test]
fn one_that_removes_itself_runs_once_and_hides_no_catcher() {
    static SUCCESSOR: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn leave(number: i32) {
        HANDLED.fetch_add(1, SeqCst);
        unsafe { libc::signal(number, SUCCESSOR.load(SeqCst)) };
    }
    alone_with(os::private_console, || {
        let by_itself = [SIG_DFL, SIG_IGN].map(|next| ((leave as Handler as usize, 0), next));
        let by_flag = REPORTS_ONE_SHOT.then_some(((counting_handler(), SA_RESETHAND), SIG_DFL));
        for (handler, successor) in by_itself.into_iter().chain(by_flag).cycle().take(6) {
            SUCCESSOR.store(successor, SeqCst);
            swap(Signal::User1, Some(handler));
            let catcher = Signals::new(&[Signal::User1])?;
            assert_reaches_once(Signal::User1, &[&catcher]);
            os::send_to_self(Signal::User1);
            assert_eq!((catcher.take(), HANDLED.load(SeqCst)), (Some(Signal::User1), 0));
            drop(catcher);
            assert_eq!(swap(Signal::User1, None).sa_sigaction, successor);
        }
        Ok(())
    });
}

#[test]
fn one_for_a_single_delivery_that_raises_again_ends_a_forked_child() {
    extern "C" fn raise_again(number: i32) {
        if HANDLED.fetch_add(1, SeqCst) > 0 {
            unsafe { libc::_exit(1) };
        }
        unsafe { libc::raise(number) };
    }
    alone_with(os::private_console, || {
        swap(Signal::Interrupt, Some((raise_again as Handler as usize, SA_RESETHAND)));
        let _catcher = Signals::shutdown()?;
        assert_eq!(interrupt_a_fork().signal(), REPORTS_ONE_SHOT.then_some(SIGINT));
        Ok(())
    });
}

#[test]
fn it_runs_on_the_stack_that_it_asked_for() {
    /// Counts 1 on the thread's own stack, and 2 on the alternate one.
    extern "C" fn tell_stack(_: i32) {
        let mut stack: libc::stack_t = unsafe { std::mem::zeroed() };
        unsafe { libc::sigaltstack(std::ptr::null(), &mut stack) };
        HANDLED.store(1 + usize::from(stack.ss_flags & libc::SS_ONSTACK != 0), SeqCst);
    }
    extern "C" fn need_32_kib(_: i32) {
        let mut frame = [1_u8; 32 << 10];
        HANDLED.store(std::hint::black_box(&mut frame)[0].into(), SeqCst);
    }
    alone_with(os::private_console, || {
        let cases =
            [(need_32_kib as Handler, 0, 1), (tell_stack, 0, 1), (tell_stack, SA_ONSTACK, 2)];
        for (handler, flags, expected) in cases {
            swap(Signal::Interrupt, Some((handler as usize, flags)));
            let catcher = Signals::shutdown()?;
            let ours = sigint_action();
            assert_eq!(ours.sa_flags & SA_RESTART, 0);
            assert_eq!(interrupt_a_fork().code(), Some(expected));

            // Other code has saved ours, and puts it back after the catcher has gone.
            drop(catcher);
            super::handlers::restore(&ours);
            os::interrupt_self();
            assert_eq!(HANDLED.swap(0, SeqCst), expected as usize);
        }
        // With no handler to run, ours is safe for runtimes with small stacks.
        swap(Signal::Interrupt, Some((SIG_DFL, 0)));
        let _catcher = Signals::shutdown()?;
        assert_eq!(sigint_action().sa_flags & (SA_ONSTACK | SA_RESTART), SA_ONSTACK | SA_RESTART);
        Ok(())
    });
}
