//! What the Windows rows measure waitany against: the raw calls, `polling` and `async-io`.

use std::future::poll_fn;
use std::num::NonZero;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, RawHandle};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, thread};

use async_io::os::windows::Waitable as AsyncIoWaitable;
use futures_lite::future::FutureExt;
use polling::os::iocp::PollerIocpExt;
use polling::{Events, PollMode, Poller};
use waitany::Event;
use windows_sys::Win32::Foundation::{WAIT_FAILED, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::{INFINITE, WaitForMultipleObjects};

use crate::cycle::{self, AutoReset, Executor, Flag};

pub fn raw_list(flags: &[impl AsHandle]) -> Vec<RawHandle> {
    flags.iter().map(|flag| flag.as_handle().as_raw_handle()).collect()
}

fn raw_call(list: &[RawHandle], all: bool, millis: u32) -> io::Result<u32> {
    match unsafe { WaitForMultipleObjects(list.len() as u32, list.as_ptr(), all.into(), millis) } {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        answer => Ok(answer),
    }
}

pub fn raw_wait(list: &[RawHandle]) -> io::Result<usize> {
    raw_call(list, false, INFINITE).map(|index| index as usize)
}

pub fn raw_wait_all(list: &[RawHandle]) -> io::Result<()> {
    raw_call(list, true, INFINITE).map(drop)
}

pub fn raw_cycles(times: u32, events: &[impl Flag + AsHandle]) -> io::Result<Duration> {
    let list = raw_list(events);
    cycle::blocking(times, events, || raw_wait(&list))
}

/// The least that any async wait on a thread can cost: no pool, no cancelling, no timeout.
pub fn raw_cycles_handed_over(times: u32, events: &[AutoReset]) -> io::Result<Duration> {
    let (ask, asked) = mpsc::channel::<Waker>();
    let (tell, told) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let list = raw_list(events);
            asked.iter().try_for_each(|task| tell.send(raw_wait(&list)).map(|()| task.wake()))
        });
        let list = raw_list(events);
        cycle::awaiting(times, events, Executor::Plain, async move || {
            let index = raw_call(&list, false, 0)?;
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
pub struct RawThreads {
    fired: mpsc::Receiver<usize>,
    resume: Vec<mpsc::Sender<()>>,
    last: Option<usize>,
}

impl RawThreads {
    pub fn new(flags: &[impl AsHandle]) -> Self {
        let (tell, fired) = mpsc::channel();
        let start = |(group, flags): (usize, &[_])| {
            let values: Vec<usize> = raw_list(flags).into_iter().map(|raw| raw as usize).collect();
            let tell = tell.clone();
            let (resume, resumed) = mpsc::channel();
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

    pub fn wait(&mut self) -> usize {
        self.last.inspect(|last| self.resume[last / 64].send(()).expect("it is running"));
        *self.last.insert(self.fired.recv().expect("they are running"))
    }
}

/// One-shot is the only mode that `polling` has for handles on every Windows.
pub struct Polling {
    poller: Poller,
    list: Vec<RawHandle>,
    events: Events,
    fired: Option<usize>,
}

impl Polling {
    pub fn new(flags: &[impl AsHandle]) -> io::Result<Self> {
        let poller = Poller::new()?;
        let list = raw_list(flags);
        for (key, &handle) in list.iter().enumerate() {
            unsafe {
                poller.add_waitable(handle, polling::Event::readable(key), PollMode::Oneshot)
            }?;
        }
        Ok(Self { poller, list, events: Events::with_capacity(NonZero::<usize>::MIN), fired: None })
    }

    pub fn wait(&mut self) -> io::Result<usize> {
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

pub fn async_io_of(events: &[Event]) -> io::Result<Vec<AsyncIoWaitable<Event>>> {
    events.iter().cloned().map(AsyncIoWaitable::new).collect()
}

pub async fn async_io_first(waitables: &[AsyncIoWaitable<Event>]) -> io::Result<usize> {
    let mut waits: Vec<_> = waitables.iter().map(AsyncIoWaitable::ready).collect();
    let mut first =
        |cx: &mut Context<'_>| waits.iter_mut().position(|wait| wait.poll(cx).is_ready());
    poll_fn(|cx| first(cx).map_or(Poll::Pending, |index| Poll::Ready(Ok(index)))).await
}
