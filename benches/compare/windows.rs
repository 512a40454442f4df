//! The Windows rows.

#[path = "paste.rs"]
mod paste;
#[path = "windows_rivals.rs"]
mod rivals;

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use futures_lite::future::{block_on, poll_once};
use waitany::{
    Event, Timeout, WaitSet, wait_for_all_handles, wait_for_handles, wait_for_handles_async, win32,
};
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_IDLE,
};

use self::rivals::{
    Polling, RawThreads, async_io_first, async_io_of, raw_cycles, raw_cycles_handed_over, raw_list,
    raw_wait, raw_wait_all,
};
use crate::cycle::{self, AutoReset, Executor, Flag, handles, set_of};
use crate::table::{compare, is_wanted, print_times, repeat};

pub use self::paste::run_as_helper;

pub const ACTIVITY: &str = "Kernel calls";
pub const SET_SIZES: &[usize] = &[1000, 10_000];

/// Under Wine, each wineserver request is one write. `scripts/bench` says where they are counted.
pub fn activity() -> Option<u64> {
    let counters = fs::read_to_string(env::var_os("WAITANY_PROC_IO")?).ok()?;
    counters.lines().find_map(|line| line.strip_prefix("syscw: "))?.parse().ok()
}

pub fn run_only_when_idle() {
    unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_IDLE) };
    // Wine ignores priorities, so ask Linux itself: `sched_setscheduler(0, SCHED_IDLE, &0)`.
    #[cfg(target_arch = "x86_64")]
    if env::var_os("WAITANY_PROC_IO").is_some() {
        let mut result: isize = 144;
        unsafe {
            std::arch::asm!("syscall", inout("rax") result, in("rdi") 0, in("rsi") 5, in("rdx") &0_i32, out("rcx") _, out("r11") _);
        }
        assert_eq!(result, 0);
    }
}

pub fn with_stdin<T>(pipe: io::PipeReader, work: impl FnOnce() -> T) -> T {
    assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, pipe.as_raw_handle()) }, 0);
    work()
}

pub fn with_stdout<T>(pipe: io::PipeWriter, work: impl FnOnce() -> T) -> T {
    let before = io::stdout().as_raw_handle();
    assert_ne!(unsafe { SetStdHandle(STD_OUTPUT_HANDLE, pipe.as_raw_handle()) }, 0);
    let result = work();
    assert_ne!(unsafe { SetStdHandle(STD_OUTPUT_HANDLE, before) }, 0);
    result
}

impl AsHandle for AutoReset {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

impl Flag for OwnedHandle {
    fn make() -> io::Result<Self> {
        Event::new()?.try_into()
    }

    fn set(&self) -> io::Result<()> {
        win32::set_event(self)
    }

    fn reset(&self) -> io::Result<()> {
        win32::reset_event(self)
    }
}

pub fn run() -> io::Result<()> {
    auto_reset_cycles(1)?;
    auto_reset_cycles(64)?;
    foreign_pair_cycles()?;
    manual_reset_cycles()?;
    big_set_cycles::<Event>("manual")?;
    big_set_cycles::<AutoReset>("auto")?;
    zero_timeouts()?;
    silent_pipes()?;
    already_signaled()?;
    wait_all()?;
    cancel()?;
    big_set_life()?;
    paste::run()
}

fn auto_reset_cycles(count: usize) -> io::Result<()> {
    let events = AutoReset::many(count)?;
    let runtime = cycle::tokio_runtime()?;
    let mut set = set_of(&events)?;
    compare(
        &format!("Wake, {count} auto-reset"),
        500,
        &mut [
            ("raw", &mut |times| raw_cycles(times, &events)),
            ("waitany list", &mut |times| cycle::list(times, &events)),
            ("waitany set", &mut |times| cycle::set(times, &events, &mut set)),
            ("raw check, then raw on a second thread", &mut |times| {
                raw_cycles_handed_over(times, &events)
            }),
            ("waitany async", &mut |times| cycle::async_list(times, &events, Executor::Plain)),
            ("waitany async, tokio", &mut |times| {
                cycle::async_list(times, &events, Executor::Tokio(&runtime))
            }),
        ],
    )
}

/// The usual use of plain handles: one to wait for, and one to cancel with.
fn foreign_pair_cycles() -> io::Result<()> {
    let foreign = OwnedHandle::many(2)?;
    compare(
        "Wake, 2 manual-reset",
        300,
        &mut [
            ("raw", &mut |times| raw_cycles(times, &foreign)),
            ("waitany async, foreign", &mut |times| {
                cycle::async_list(times, &foreign, Executor::Plain)
            }),
        ],
    )
}

/// The peers' waits go through the system's thread pool, which can lose an auto-reset signal.
fn manual_reset_cycles() -> io::Result<()> {
    // The peers keep watching between their turns, so each has events of its own.
    let events = Event::many(64)?;
    let for_polling = Event::many(64)?;
    let for_async_io = Event::many(64)?;
    let mut polling = Polling::new(&for_polling)?;
    let waitables = async_io_of(&for_async_io)?;
    let foreign = OwnedHandle::many(64)?;
    let original = (0..64).map(|_| win32::create_win32_event()).collect::<io::Result<Vec<_>>>()?;
    compare(
        "Wake, 64 manual-reset",
        100,
        &mut [
            ("raw", &mut |times| raw_cycles(times, &events)),
            ("waitany list, foreign", &mut |times| cycle::list(times, &foreign)),
            ("waitany async", &mut |times| cycle::async_list(times, &events, Executor::Plain)),
            ("the same, from `create_win32_event`", &mut |times| {
                cycle::async_list(times, &original, Executor::Plain)
            }),
            ("waitany async, foreign", &mut |times| {
                cycle::async_list(times, &foreign, Executor::Plain)
            }),
            ("polling", &mut |times| cycle::blocking(times, &for_polling, || polling.wait())),
            ("async-io", &mut |times| {
                cycle::awaiting(times, &for_async_io, Executor::AsyncIo, async || {
                    async_io_first(&waitables).await
                })
            }),
        ],
    )
}

fn big_set_cycles<F: Flag + AsHandle>(mode: &str) -> io::Result<()> {
    let title = format!("Wake, set of 10,000 {mode}-reset");
    if !is_wanted(&title) {
        return Ok(());
    }
    let few = F::many(64)?;
    let events = F::many(10_000)?;
    let mut set = set_of(&events)?;
    let for_raw = F::many(10_000)?;
    let mut threads = RawThreads::new(&for_raw);
    compare(
        &title,
        1000,
        &mut [
            ("raw, 64", &mut |times| raw_cycles(times, &few)),
            ("raw, a thread for each 64", &mut |times| {
                cycle::blocking(times, &for_raw, || Ok(threads.wait()))
            }),
            ("waitany", &mut |times| cycle::set(times, &events, &mut set)),
        ],
    )
}

fn zero_timeouts() -> io::Result<()> {
    const TITLE: &str = "Zero timeout, set of 10,000, quiet";
    /// After a pending wait, every group has a waiter that may be holding a signal.
    fn check(times: u32, set: &mut WaitSet<usize>, follows_a_wait: bool) -> io::Result<Duration> {
        let once = |_| {
            if follows_a_wait {
                assert!(set.poll_wait(&mut Context::from_waker(Waker::noop())).is_pending());
                thread::sleep(Duration::from_millis(30));
            }
            repeat(1, || set.wait(Timeout::ZERO).map(drop))
        };
        (0..times).map(once).sum()
    }
    if !is_wanted(TITLE) {
        return Ok(());
    }
    let manual = Event::many(10_000)?;
    let auto = AutoReset::many(10_000)?;
    let (mut manual, mut auto, mut awaited) = (set_of(&manual)?, set_of(&auto)?, set_of(&auto)?);
    compare(
        TITLE,
        3,
        &mut [
            ("manual-reset", &mut |times| check(times, &mut manual, false)),
            ("auto-reset", &mut |times| check(times, &mut auto, false)),
            ("auto-reset, the first after a wait (calls include arming)", &mut |times| {
                check(times, &mut awaited, true)
            }),
        ],
    )
}

fn silent_pipes() -> io::Result<()> {
    const TITLE: &str = "10 ms timeout, set of 500 silent pipes";
    if !is_wanted(TITLE) {
        return Ok(());
    }
    let timeout = Duration::from_millis(10);
    let event = Event::new()?;
    let mut writers = Vec::new();
    let mut set = WaitSet::new()?;
    for key in 0..500 {
        let (reader, writer) = io::pipe()?;
        set.insert(key, &waitany::Input::new(reader)?)?;
        writers.push(writer);
    }
    compare(
        TITLE,
        5,
        &mut [
            ("one event", &mut |times| repeat(times, || event.wait(timeout).map(drop))),
            ("waitany", &mut |times| repeat(times, || set.wait(timeout).map(drop))),
        ],
    )
}

fn already_signaled() -> io::Result<()> {
    let events = Event::many(64)?;
    let foreign = OwnedHandle::many(64)?;
    events[63].set()?;
    foreign[63].set()?;
    let raw = raw_list(&events);
    let own = handles(&events);
    let foreign = handles(&foreign);
    compare(
        "Already signaled, 64",
        300,
        &mut [
            ("raw", &mut |times| repeat(times, || raw_wait(&raw).map(drop))),
            ("waitany", &mut |times| repeat(times, || wait_for_handles(&own, None).map(drop))),
            ("waitany async", &mut |times| {
                repeat(times, || block_on(wait_for_handles_async(&own, None)).map(drop))
            }),
            ("waitany async, foreign", &mut |times| {
                repeat(times, || block_on(wait_for_handles_async(&foreign, None)).map(drop))
            }),
        ],
    )
}

fn wait_all() -> io::Result<()> {
    let events = Event::many(8)?;
    events.iter().try_for_each(Event::set)?;
    let raw = raw_list(&events);
    let list = handles(&events);
    compare(
        "All of 8, already signaled",
        1000,
        &mut [
            ("raw", &mut |times| repeat(times, || raw_wait_all(&raw))),
            ("waitany", &mut |times| repeat(times, || wait_for_all_handles(&list, None).map(drop))),
        ],
    )
}

fn cancel() -> io::Result<()> {
    /// Only the drop is timed. The pause lets the wait reach the kernel.
    fn time_drops<T>(times: u32, start: impl Fn() -> io::Result<T>) -> io::Result<Duration> {
        let time_one = |_| {
            let pending = start()?;
            thread::sleep(Duration::from_millis(1));
            let start = Instant::now();
            drop(pending);
            Ok(start.elapsed())
        };
        (0..times).map(time_one).sum()
    }
    let events = Event::many(64)?;
    compare(
        "Cancel, 64 (calls include starting)",
        50,
        &mut [
            ("raw cycle", &mut |times| raw_cycles(times, &events)),
            ("waitany", &mut |times| {
                time_drops(times, || {
                    let mut wait = wait_for_handles_async(&handles(&events), None);
                    assert!(block_on(poll_once(&mut wait)).is_none());
                    Ok(wait)
                })
            }),
            // It goes on waiting until its `Waitable` is dropped.
            ("async-io", &mut |times| {
                time_drops(times, || {
                    let waitables = async_io_of(&events)?;
                    assert!(block_on(poll_once(async_io_first(&waitables))).is_none());
                    Ok(waitables)
                })
            }),
        ],
    )
}

fn big_set_life() -> io::Result<()> {
    /// Set-up lasts until the last entry has come through the armed set. It starts with no
    /// threads left from before.
    fn life<F: Flag, S>(
        flags: &[F],
        make: impl Fn(&[F]) -> io::Result<S>,
        wait: impl Fn(&mut S) -> io::Result<usize>,
    ) -> io::Result<[f64; 2]> {
        thread::sleep(Duration::from_secs(6));
        let start = Instant::now();
        let last = &flags[flags.len() - 1];
        let mut set = make(flags)?;
        last.set()?;
        wait(&mut set)?;
        last.reset()?;
        let set_up = start.elapsed();
        thread::sleep(Duration::from_millis(200));
        let start = Instant::now();
        drop(set);
        Ok([set_up, start.elapsed()].map(|time| time.as_secs_f64()))
    }
    fn ours(flags: &[impl Flag]) -> io::Result<[f64; 2]> {
        let make = |flags: &[_]| {
            let mut set = set_of(flags)?;
            assert!(set.poll_wait(&mut Context::from_waker(Waker::noop())).is_pending());
            Ok(set)
        };
        life(flags, make, |set| Ok(set.wait(None)?.expect("no timeout")))
    }

    if !is_wanted("Set-up, tear-down") {
        return Ok(());
    }
    let events = Event::many(10_000)?;
    let foreign = OwnedHandle::many(10_000)?;
    let round =
        |_| Ok([life(&events, Polling::new, Polling::wait)?, ours(&events)?, ours(&foreign)?]);
    let rounds: Vec<[[f64; 2]; 3]> = (0..3).map(round).collect::<io::Result<_>>()?;
    for (phase, title) in
        ["Set-up, set of 10,000", "Tear-down, set of 10,000"].into_iter().enumerate()
    {
        let seconds =
            |who: usize| rounds.iter().map(|round| round[who][phase]).collect::<Vec<f64>>();
        for (who, name) in ["polling", "waitany", "waitany, foreign"].into_iter().enumerate() {
            print_times(
                if who == 0 { title } else { "" },
                name,
                &seconds(who),
                &seconds(0),
                f64::NAN,
            );
        }
    }
    Ok(())
}
