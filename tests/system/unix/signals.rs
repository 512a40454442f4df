//! Unix signals, and children.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;
use std::{mem, ptr, thread};

use waitany::*;

use super::descriptors::WAYS;
use crate::support::*;

pub static HANDLED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count(_: i32) {
    HANDLED.fetch_add(1, SeqCst);
}

pub fn counting_handler() -> usize {
    count as extern "C" fn(i32) as usize
}

pub fn sigint_action() -> libc::sigaction {
    let mut action = unsafe { mem::zeroed() };
    assert_eq!(unsafe { libc::sigaction(libc::SIGINT, ptr::null(), &mut action) }, 0);
    action
}

#[test]
fn a_handler_neither_ends_a_wait_nor_restarts_its_clock() {
    alone(|| {
        unsafe { libc::signal(libc::SIGUSR1, counting_handler()) };
        let (this_thread, done) =
            (unsafe { libc::pthread_self() } as usize, AtomicBool::new(false));
        let (event, timer) = (Event::new()?, Timer::after(ms(999_999))?);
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
fn the_last_ctrl_c_restores_the_earlier_handler() {
    alone(|| {
        unsafe { libc::signal(libc::SIGINT, counting_handler()) };
        for handled in [1, 2] {
            let (first, second) = (catch_interrupts()?, catch_interrupts()?);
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

#[test]
#[cfg(target_os = "linux")]
fn a_wait_never_reaps() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["sleep"]).spawn()?;
    let process = Process::from_child(&mut child)?;
    child.kill()?;
    for wait in WAYS {
        assert!(wait(process.handle(), Timeout::INFINITE)?);
    }
    assert!(std::fs::read_to_string(format!("/proc/{}/status", child.id()))?.contains("zombie"));
    child.wait().map(drop)
}

#[test]
fn a_child_that_was_reaped_behind_its_back_has_exited() {
    alone(|| {
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let mut child = child(&[]).spawn()?;
        eventually("it is gone", || Process::open(child.id()).is_err());
        assert!(Process::from_child(&mut child)?.wait(ZERO)?);
        assert_os_error(child.wait(), libc::ECHILD);
        Ok(())
    });
}

#[test]
fn a_waker_on_the_background_thread_has_all_signals_blocked_but_faults() -> Result {
    let _watchdog = watchdog();
    let (timer, mut task, (sender, masks)) =
        (Timer::after(ms(999_999))?, Task::new(), std::sync::mpsc::channel());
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
    let (mut command, job) = (example("supervisor"), child(&[]).get_program().to_owned());
    command.arg("999").arg(job).args(["say=up", "sleep"]).process_group(0);
    let mut supervisor = os::spawn_interruptible(command.stdout(std::process::Stdio::piped()));
    let mut lines = BufReader::new(supervisor.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "[0] up");
    assert_eq!(unsafe { libc::killpg(supervisor.id() as i32, libc::SIGINT) }, 0);
    assert!(lines.find(|line| line.starts_with("[0] ended")).unwrap().ends_with(", on request"));
    lines.for_each(drop);
    supervisor.wait().map(drop)
}
