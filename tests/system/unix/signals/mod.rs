//! Unix signals beside waits and threads. This file also has what the other tests of signals share.

mod earlier_handlers;
mod other_libraries;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;
use std::{mem, ptr, thread};

use libc::{SIGINT, sigaction};
use waitany::*;

use super::descriptors::WAYS;
use crate::support::*;

static HANDLED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count(_: i32) {
    HANDLED.fetch_add(1, SeqCst);
}

fn counting_handler() -> usize {
    count as extern "C" fn(i32) as usize
}

fn sigint_action() -> libc::sigaction {
    let mut action = unsafe { mem::zeroed() };
    assert_eq!(unsafe { libc::sigaction(libc::SIGINT, ptr::null(), &mut action) }, 0);
    action
}

/// Installs a handler, if one is given, and returns the one that was there.
fn swap(signal: Signal, handler: Option<(usize, i32)>) -> libc::sigaction {
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = handler.unwrap_or_default();
        let new = handler.map_or(std::ptr::null(), |_| &raw const new);
        assert_eq!(libc::sigaction(os::number_of(signal), new, &mut old), 0);
        old
    }
}

fn restore(action: &sigaction) {
    assert_eq!(unsafe { sigaction(SIGINT, action, ptr::null_mut()) }, 0);
}

/// How a forked child ends that gets SIGINT and never uses the crate. It exits with `HANDLED`.
fn interrupt_a_fork() -> ExitStatus {
    let mut status = 0;
    unsafe {
        let mut alternate_stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut alternate_stack);
        match libc::fork() {
            0 => {
                // On macOS a child does not inherit it.
                libc::sigaltstack(&alternate_stack, std::ptr::null_mut());
                libc::raise(SIGINT);
                libc::_exit(HANDLED.load(SeqCst) as i32)
            }
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    ExitStatus::from_raw(status)
}

#[test]
fn a_handler_neither_ends_a_wait_nor_restarts_its_clock() {
    alone(|| {
        unsafe { libc::signal(libc::SIGUSR1, counting_handler()) };
        let this_thread = unsafe { libc::pthread_self() } as usize;
        let done = AtomicBool::new(false);
        let event = Event::new()?;
        let timer = Timer::after(ms(999_999))?;
        let (reader, _writer) = std::io::pipe()?;
        let input = Input::new(reader)?;
        thread::scope(|scope| {
            // It goes on until the waits end, which they never would if their clocks restarted.
            scope.spawn(|| {
                while !done.load(SeqCst) {
                    unsafe { libc::pthread_kill(this_thread as libc::pthread_t, libc::SIGUSR1) };
                    thread::sleep(ms(1));
                }
            });
            let outcomes = [event.handle(), timer.handle(), input.handle()].map(|handle| {
                WAYS.map(|wait| {
                    let start = Instant::now();
                    matches!(wait(handle, ms(60).into()), Ok(false)) && start.elapsed() >= ms(60)
                })
            });
            done.store(true, SeqCst);
            assert_eq!(outcomes, [[true; 6]; 3]);
        });
        assert!(HANDLED.load(SeqCst) > 12);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_background_thread_takes_no_signal_and_ours_keeps_its_mask() {
    use super::idle_cost::status_of;
    alone(|| {
        let blocks_sigint =
            |mask: &str| u64::from_str_radix(mask, 16).unwrap() & 1 << (libc::SIGINT - 1) != 0;
        let event = Event::new()?;
        let _wait = Task::new().start(event.wait_async(GENEROUS));
        eventually("it has its name", || !status_of("waitany-reactor", "SigBlk").is_empty());
        assert!(blocks_sigint(&status_of("waitany-reactor", "SigBlk")[0]));
        let own = std::fs::read_to_string("/proc/thread-self/status")?;
        assert!(!blocks_sigint(
            own.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap()
        ));
        Ok(())
    });
}

#[test]
fn a_waker_on_the_background_thread_has_all_signals_blocked_but_faults() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(999_999))?;
    let mut task = Task::new();
    let (sender, masks) = std::sync::mpsc::channel();
    task.waker = waker_fn(move || unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        let asked = [libc::SIGTERM, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
        sender.send(asked.map(|number| libc::sigismember(&mask, number))).unwrap();
    });
    let _wait = task.start(timer.wait_async(None));
    timer.set(ZERO)?;
    assert_eq!(masks.recv(), Ok([1, 0, 0, 0, 0]));
    Ok(())
}

/// Linux's `select` restarts with the time that was left, unlike that of macOS and FreeBSD. So does
/// `poll` on processors that have only `ppoll`.
#[test]
#[cfg(any(not(target_os = "linux"), all(not(waitany_posix), target_arch = "x86_64")))]
fn what_falls_due_while_the_process_is_stopped_comes_on_resuming() -> Result {
    let _watchdog = watchdog();
    let piped = std::process::Stdio::piped;
    let mut child = child(&["sleep-in-every-way=12000"]).stdin(piped()).stdout(piped()).spawn()?;
    let _silent_stdin = child.stdin.take();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 7])?;
    let_threads_fall_asleep();
    let send = |number| assert_eq!(unsafe { libc::kill(child.id() as i32, number) }, 0);
    send(libc::SIGSTOP);
    thread::sleep(ms(12_000));
    send(libc::SIGCONT);
    let resumed = Instant::now();
    assert!(child.wait()?.success() && resumed.elapsed() < ms(8000), "{:?}", resumed.elapsed());
    Ok(())
}

#[test]
fn the_supervisor_example_calls_no_exit_at_ctrl_c_a_crash() -> Result {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;

    let _watchdog = watchdog();
    let mut command = example("supervisor");
    let job = child(&[]).get_program().to_owned();
    command.arg("999").arg(job).args(["say=up", "sleep"]).process_group(0);
    let mut supervisor = os::spawn_interruptible(command.stdout(std::process::Stdio::piped()));
    let mut lines = BufReader::new(supervisor.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "[0] up");
    assert_eq!(unsafe { libc::killpg(supervisor.id() as i32, libc::SIGINT) }, 0);
    assert!(lines.find(|line| line.starts_with("[0] ended")).unwrap().ends_with(", on request"));
    lines.for_each(drop);
    supervisor.wait().map(drop)
}
