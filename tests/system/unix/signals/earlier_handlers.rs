//! Every signal also reaches a handler that was installed before ours, which gets what it asked the
//! kernel for.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SA_ONSTACK, SA_RESETHAND, SA_RESTART, SIG_DFL, SIG_IGN, SIGINT};
use waitany::*;

use super::{HANDLED, counting_handler, interrupt_a_fork, restore, sigint_action, swap};
use crate::support::*;

const SIGNALS: [Signal; 7] = {
    use Signal::*;
    [Interrupt, Quit, Terminate, Hangup, Resize, User1, User2]
};

#[track_caller]
fn assert_reaches_once(signal: Signal, catchers: &[&Signals]) {
    os::send_to_self(signal);
    assert_eq!(HANDLED.swap(0, SeqCst), 1);
    for catcher in catchers {
        assert_eq!((catcher.take(), catcher.take()), (Some(signal), None));
    }
}

type Handler = extern "C" fn(i32);

/// macOS does not report that a handler is for one delivery.
const REPORTS_ONE_SHOT: bool = !cfg!(target_os = "macos");

#[test]
fn one_that_installs_itself_again_hides_no_catcher() {
    static FLAGS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn again(number: i32) {
        HANDLED.fetch_add(1, SeqCst);
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        action.sa_sigaction = again as Handler as _;
        action.sa_flags = FLAGS.load(SeqCst) as _;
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

            // Other code has saved ours, and puts it back after the `Signals` is dropped.
            drop(catcher);
            restore(&ours);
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

#[test]
fn an_earlier_handler_runs_too_and_is_back_after_the_last_catcher() {
    alone_with(os::private_console, || {
        for signal in SIGNALS {
            swap(signal, Some((counting_handler(), 0)));
            let first = Signals::new(&[signal])?;
            let second = Signals::new(&[signal])?;
            assert_reaches_once(signal, &[&first, &second]);
            // It asked for neither the small stack nor restarted calls.
            assert_eq!(swap(signal, None).sa_flags & (libc::SA_ONSTACK | libc::SA_RESTART), 0);
            drop(first);
            assert_reaches_once(signal, &[&second]);
            drop(second);
            assert_eq!(swap(signal, None).sa_sigaction, counting_handler());
        }
        Ok(())
    });
}

#[test]
fn a_handler_between_two_catchers_runs_once_whether_or_not_it_calls_ours() {
    type WithInfo = extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
    static OURS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn chain(number: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
        HANDLED.fetch_add(1, SeqCst);
        unsafe { std::mem::transmute::<usize, WithInfo>(OURS.load(SeqCst))(number, info, context) };
    }
    alone_with(os::private_console, || {
        for signal in SIGNALS {
            for theirs in [(chain as WithInfo as usize, libc::SA_SIGINFO), (counting_handler(), 0)]
            {
                swap(signal, Some((libc::SIG_DFL, 0)));
                let first = Signals::new(&[signal])?;
                OURS.store(swap(signal, Some(theirs)).sa_sigaction, SeqCst);
                let second = Signals::new(&[signal])?;
                assert_reaches_once(signal, &[&first, &second]);
                drop(second);
                assert_reaches_once(signal, &[&first]);
                drop(first);
                assert_reaches_once(signal, &[]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_hook_of_signal_hook_runs_too() {
    alone_with(os::private_console, || {
        let count = || _ = HANDLED.fetch_add(1, SeqCst);
        for signal in SIGNALS {
            unsafe { signal_hook_registry::register(os::number_of(signal), count) }?;
            assert_reaches_once(signal, &[&Signals::new(&[signal])?]);
        }
        Ok(())
    });
}

#[test]
fn the_default_action_is_back_after_the_last_catcher() -> Result {
    let _watchdog = watchdog();
    let mut child = os::spawn_interruptible(
        child(&["catch-user-1", "sleep"]).stdout(std::process::Stdio::piped()),
    );
    for _ in 0..2 {
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        os::send(&child, Signal::User1);
    }
    assert_eq!(child.wait()?.signal(), Some(libc::SIGUSR1));
    Ok(())
}

#[test]
fn the_last_ctrl_c_restores_the_earlier_handler() {
    alone(|| {
        unsafe { libc::signal(libc::SIGINT, counting_handler()) };
        for handled in [1, 2] {
            let first = catch_interrupts()?;
            let second = catch_interrupts()?;
            assert_ne!(sigint_action().sa_flags & libc::SA_RESTART, 0);
            drop(first);
            os::interrupt_self();
            assert_eq!((second.take(), HANDLED.load(SeqCst)), (Some(Signal::Interrupt), handled));
            drop(second);
            assert_eq!(sigint_action().sa_sigaction, counting_handler());
        }
        Ok(())
    });
}
