//! The Windows rows.

#[path = "paste.rs"]
mod paste;

use std::future::poll_fn;
use std::num::NonZero;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle, RawHandle};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use async_io::os::windows::Waitable as AsyncIoWaitable;
use futures_lite::future::{FutureExt, block_on, poll_once};
use polling::os::iocp::PollerIocpExt;
use polling::{Events, PollMode, Poller};
use waitany::{
    Event, Timeout, WaitSet, wait_for_all_handles, wait_for_handles, wait_for_handles_async, win32,
};
use windows_sys::Win32::Foundation::{WAIT_FAILED, WAIT_TIMEOUT};
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, INFINITE, SetThreadPriority, THREAD_PRIORITY_IDLE, WaitForMultipleObjects,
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

impl AsHandle for AutoReset {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

impl Flag for OwnedHandle {
    fn make() -> io::Result<Self> {
        win32::create_win32_event()
    }

    fn set(&self) -> io::Result<()> {
        win32::set_event(self)
    }

    fn reset(&self) -> io::Result<()> {
        win32::reset_event(self)
    }
}

fn raw_list(flags: &[impl AsHandle]) -> Vec<RawHandle> {
    flags.iter().map(|flag| flag.as_handle().as_raw_handle()).collect()
}

fn raw_wait(list: &[RawHandle]) -> io::Result<usize> {
    match unsafe { WaitForMultipleObjects(list.len() as u32, list.as_ptr(), 0, INFINITE) } {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        index => Ok(index as usize),
    }
}

fn raw_cycles(times: u32, events: &[impl Flag + AsHandle]) -> io::Result<Duration> {
    let list = raw_list(events);
    cycle::blocking(times, events, || raw_wait(&list))
}

/// The least that any async wait on a thread can cost: no pool, no cancelling, no timeout.
fn raw_cycles_handed_over(times: u32, events: &[AutoReset]) -> io::Result<Duration> {
    let ((ask, asked), (tell, told)) = (mpsc::channel::<Waker>(), mpsc::channel());
    thread::scope(|scope| {
        scope.spawn(move || {
            let list = raw_list(events);
            asked.iter().try_for_each(|task| tell.send(raw_wait(&list)).map(|()| task.wake()))
        });
        let list = raw_list(events);
        cycle::awaiting(times, events, Executor::Plain, async move || {
            let index = unsafe { WaitForMultipleObjects(list.len() as u32, list.as_ptr(), 0, 0) };
            if index != WAIT_TIMEOUT {
                return Ok(index as usize);
            }
            let mut ask = Some(&ask);
            let hand_over = |cx: &mut Context<'_>| match ask.take() {
                Some(ask) => {
                    ask.send(cx.waker().clone()).expect("it is running");
                    Poll::Pending
                }
                None => told.try_recv().map_or(Poll::Pending, Poll::Ready),
            };
            poll_fn(hand_over).await
        })
    })
}

/// The least that any wait for more than 64 can cost. It can be neither changed nor cancelled, and
/// reports an event that has been reset since it fired. Its threads stay until the program ends.
struct RawThreads {
    fired: mpsc::Receiver<usize>,
    resume: Vec<mpsc::Sender<()>>,
    last: Option<usize>,
}

impl RawThreads {
    fn new(flags: &[impl AsHandle]) -> Self {
        let (tell, fired) = mpsc::channel();
        let start = |(group, flags): (usize, &[_])| {
            let values: Vec<usize> = raw_list(flags).into_iter().map(|raw| raw as usize).collect();
            let (tell, (resume, resumed)) = (tell.clone(), mpsc::channel());
            thread::spawn(move || {
                let list: Vec<RawHandle> = values.into_iter().map(|raw| raw as RawHandle).collect();
                while raw_wait(&list).is_ok_and(|index| tell.send(64 * group + index).is_ok())
                    && resumed.recv().is_ok()
                {}
            });
            resume
        };
        let resume = flags.chunks(64).enumerate().map(start).collect();
        Self { fired, resume, last: None }
    }

    fn wait(&mut self) -> usize {
        self.last.inspect(|last| self.resume[last / 64].send(()).expect("it is running"));
        *self.last.insert(self.fired.recv().expect("they are running"))
    }
}

/// One-shot is the only mode that `polling` has for handles on every Windows.
struct Polling {
    poller: Poller,
    list: Vec<RawHandle>,
    events: Events,
    fired: Option<usize>,
}

impl Polling {
    fn new(flags: &[impl AsHandle]) -> io::Result<Self> {
        let (poller, list) = (Poller::new()?, raw_list(flags));
        for (key, &handle) in list.iter().enumerate() {
            unsafe {
                poller.add_waitable(handle, polling::Event::readable(key), PollMode::Oneshot)
            }?;
        }
        Ok(Self { poller, list, events: Events::with_capacity(NonZero::<usize>::MIN), fired: None })
    }

    fn wait(&mut self) -> io::Result<usize> {
        if let Some(key) = self.fired {
            let handle = unsafe { BorrowedHandle::borrow_raw(self.list[key]) };
            self.poller.modify_waitable(
                handle,
                polling::Event::readable(key),
                PollMode::Oneshot,
            )?;
        }
        self.events.clear();
        while self.poller.wait(&mut self.events, None)? == 0 {}
        self.fired = self.events.iter().next().map(|event| event.key);
        Ok(self.fired.expect("there is an event"))
    }
}

impl Drop for Polling {
    fn drop(&mut self) {
        for &handle in &self.list {
            self.poller
                .remove_waitable(unsafe { BorrowedHandle::borrow_raw(handle) })
                .expect("it was added");
        }
    }
}

fn async_io_of(events: &[Event]) -> io::Result<Vec<AsyncIoWaitable<Event>>> {
    events.iter().cloned().map(AsyncIoWaitable::new).collect()
}

async fn async_io_first(waitables: &[AsyncIoWaitable<Event>]) -> io::Result<usize> {
    let mut waits: Vec<_> = waitables.iter().map(AsyncIoWaitable::ready).collect();
    let mut first =
        |cx: &mut Context<'_>| waits.iter_mut().position(|wait| wait.poll(cx).is_ready());
    poll_fn(|cx| first(cx).map_or(Poll::Pending, |index| Poll::Ready(Ok(index)))).await
}

pub fn run() -> io::Result<()> {
    auto_reset_cycles(1)?;
    auto_reset_cycles(64)?;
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
    let (events, runtime) = (AutoReset::many(count)?, cycle::tokio_runtime()?);
    let mut set = set_of(&events)?;
    compare(
        &format!("Wake, {count} auto-reset"),
        500,
        &mut [
            ("raw", &mut |times| raw_cycles(times, &events)),
            ("waitany list", &mut |times| cycle::list(times, &events)),
            ("waitany set", &mut |times| cycle::set(times, &events, &mut set)),
            ("raw look, then raw on a second thread", &mut |times| {
                raw_cycles_handed_over(times, &events)
            }),
            ("waitany async", &mut |times| cycle::async_list(times, &events, Executor::Plain)),
            ("waitany async, tokio", &mut |times| {
                cycle::async_list(times, &events, Executor::Tokio(&runtime))
            }),
        ],
    )
}

/// The peers' waits go through the system's thread pool, which can lose an auto-reset signal.
fn manual_reset_cycles() -> io::Result<()> {
    // The peers keep watching between their turns, so each has events of its own.
    let (events, for_polling, for_async_io) =
        (Event::many(64)?, Event::many(64)?, Event::many(64)?);
    let (mut polling, waitables) = (Polling::new(&for_polling)?, async_io_of(&for_async_io)?);
    let foreign = OwnedHandle::many(64)?;
    compare(
        "Wake, 64 manual-reset",
        100,
        &mut [
            ("raw", &mut |times| raw_cycles(times, &events)),
            ("waitany list, foreign", &mut |times| cycle::list(times, &foreign)),
            ("waitany async", &mut |times| cycle::async_list(times, &events, Executor::Plain)),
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
    let (few, events) = (F::many(64)?, F::many(10_000)?);
    let (mut set, for_raw) = (set_of(&events)?, F::many(10_000)?);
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
    fn look(times: u32, set: &mut WaitSet<usize>, follows_a_wait: bool) -> io::Result<Duration> {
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
    let (manual, auto) = (Event::many(10_000)?, AutoReset::many(10_000)?);
    let (mut manual, mut auto, mut awaited) = (set_of(&manual)?, set_of(&auto)?, set_of(&auto)?);
    compare(
        TITLE,
        3,
        &mut [
            ("manual-reset", &mut |times| look(times, &mut manual, false)),
            ("auto-reset", &mut |times| look(times, &mut auto, false)),
            ("auto-reset, the first after a wait (calls include arming)", &mut |times| {
                look(times, &mut awaited, true)
            }),
        ],
    )
}

fn silent_pipes() -> io::Result<()> {
    const TITLE: &str = "10 ms timeout, set of 500 silent pipes";
    if !is_wanted(TITLE) {
        return Ok(());
    }
    let (timeout, event, mut writers) = (Duration::from_millis(10), Event::new()?, Vec::new());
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
    let (events, foreign) = (Event::many(64)?, OwnedHandle::many(64)?);
    events[63].set()?;
    foreign[63].set()?;
    let (raw, own, foreign) = (raw_list(&events), handles(&events), handles(&foreign));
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
    let (raw, list) = (raw_list(&events), handles(&events));
    let raw_wait_all = || match unsafe { WaitForMultipleObjects(8, raw.as_ptr(), 1, INFINITE) } {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(()),
    };
    compare(
        "All of 8, already signaled",
        1000,
        &mut [
            ("raw", &mut |times| repeat(times, raw_wait_all)),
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
        let (start, last) = (Instant::now(), &flags[flags.len() - 1]);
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
    let (events, foreign) = (Event::many(10_000)?, OwnedHandle::many(10_000)?);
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
