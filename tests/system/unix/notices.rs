//! Every signal reaches an earlier handler too.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use waitany::*;

use super::signals::{HANDLED, counting_handler};
use crate::support::*;

pub const SIGNALS: [Signal; 7] = {
    use Signal::*;
    [Interrupt, Quit, Terminate, Hangup, Resize, User1, User2]
};

/// Installs a handler, if one is given, and gives the one that was there.
pub fn swap(signal: Signal, handler: Option<(usize, i32)>) -> libc::sigaction {
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = handler.unwrap_or_default();
        let new = handler.map_or(std::ptr::null(), |_| &raw const new);
        assert_eq!(libc::sigaction(os::number_of(signal), new, &mut old), 0);
        old
    }
}

#[track_caller]
pub fn assert_reaches_once(signal: Signal, catchers: &[&Signals]) {
    os::send_to_self(signal);
    assert_eq!(HANDLED.swap(0, SeqCst), 1);
    for catcher in catchers {
        assert_eq!((catcher.take(), catcher.take()), (Some(signal), None));
    }
}

#[test]
fn an_earlier_handler_runs_too_and_is_back_after_the_last_catcher() {
    alone_with(os::private_console, || {
        for signal in SIGNALS {
            swap(signal, Some((counting_handler(), 0)));
            let (first, second) = (Signals::new(&[signal])?, Signals::new(&[signal])?);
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
