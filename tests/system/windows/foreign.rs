//! Handles that were made elsewhere.

use std::net::{TcpListener, TcpStream};
use std::os::windows::io::{AsHandle, AsRawHandle, AsRawSocket, BorrowedHandle};
use std::process::Stdio;
use std::sync::mpsc;
use std::{fs, thread};

use waitany::win32::*;
use waitany::*;
use windows_sys::Win32::Networking::WinSock::{FD_ACCEPT, WSAEventSelect};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Threading::EVENT_MODIFY_STATE;

use super::foreign_objects;
use crate::support::*;

/// Given an object that is not signaled, and a way to signal it, sees a wait end only after that.
pub type Way = fn(BorrowedHandle<'_>, &mut (dyn FnMut() + Send)) -> Result;

pub const WAYS: [Way; 3] = [
    |object, signal| {
        assert_eq!(wait_for_handles(&[object.into()], ms(2))?, None);
        let act = || {
            signal();
            Ok(())
        };
        assert!(during(act, || wait_for_handles(&[object.into()], None))?.unwrap().is(&object));
        Ok(())
    },
    |object, signal| {
        let own = Event::new()?;
        let other = foreign_objects::semaphore(0);
        let task = Task::new();
        let list = [other.handle(), own.handle(), object.into()];
        let wait = task.start(wait_for_handles_async(&list, None));
        signal();
        assert_eq!(task.finish(wait)?.unwrap().index(), 2);
        Ok(())
    },
    |object, signal| {
        let mut set = WaitSet::new()?;
        set.insert((), &object)?;
        assert_eq!(set.wait(ms(2))?, None);
        signal();
        assert_eq!(set.wait(None)?, Some(()));
        Ok(())
    },
];

#[test]
fn events_semaphores_and_timers() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        for manual_reset in [true, false] {
            let event = foreign_objects::event(manual_reset);
            wait(event.as_handle(), &mut || set_event(&event).unwrap())?;
            assert_eq!(foreign_objects::take(&event), manual_reset);
        }
        let semaphore = foreign_objects::semaphore(0);
        let timer = foreign_objects::timer();
        wait(semaphore.as_handle(), &mut || foreign_objects::release(&semaphore))?;
        wait(timer.as_handle(), &mut || foreign_objects::fire(&timer))?;
        assert!(!foreign_objects::take(&semaphore) && !foreign_objects::take(&timer));
    }
    Ok(())
}

#[test]
fn threads_and_processes() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || stopped.recv());
        wait(thread.as_handle(), &mut || stop.send(()).unwrap())?;
        let mut child = child(&["await-stdin"]).stdin(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take();
        wait(child.as_handle(), &mut || drop(stdin.take()))?;
        assert!(child.try_wait()?.is_some());
        child.wait()?;
    }
    Ok(())
}

#[test]
fn a_sockets_event() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let event = foreign_objects::event(true);
        let socket = listener.as_raw_socket() as _;
        let address = listener.local_addr()?;
        assert_eq!(
            unsafe { WSAEventSelect(socket, event.as_raw_handle() as _, FD_ACCEPT as i32) },
            0
        );
        let mut client = None;
        wait(event.as_handle(), &mut || client = Some(TcpStream::connect(address).unwrap()))?;
        listener.accept()?;
    }
    Ok(())
}

#[test]
fn a_change_notification() -> Result {
    let _watchdog = watchdog();
    let folder = std::env::temp_dir().join(super::named::unique("changes"));
    fs::create_dir_all(&folder)?;
    for (number, wait) in WAYS.into_iter().enumerate() {
        let path = os::wide(&folder);
        let changes =
            unsafe { FindFirstChangeNotificationW(path.as_ptr(), 0, FILE_NOTIFY_CHANGE_FILE_NAME) };
        let mut create = || fs::write(folder.join(number.to_string()), "").unwrap();
        wait(unsafe { BorrowedHandle::borrow_raw(changes) }, &mut create)?;
        assert_ne!(unsafe { FindCloseChangeNotification(changes) }, 0);
    }
    fs::remove_dir_all(folder)
}

/// Has a wait take the object's signal, runs `meanwhile`, and drops the wait.
pub fn take_and_drop(
    object: &impl Waitable,
    signal: impl Fn() -> Result,
    meanwhile: impl Fn() -> Result,
) -> Result {
    let first = foreign_objects::event(true);
    let task = Task::new();
    let _wait = task.start(wait_for_handles_async(&[first.handle(), object.handle()], None));
    signal()?;
    task.await_wake();
    meanwhile()
}

#[test]
fn giving_back_follows_the_objects_own_mode() -> Result {
    let _watchdog = watchdog();
    for manual_reset in [true, false] {
        let event = foreign_objects::event(manual_reset);
        // The second lacks the right to ask for the mode.
        let limited =
            foreign_objects::with_rights(&event, foreign_objects::SYNCHRONIZE | EVENT_MODIFY_STATE);
        let adopted = Event::try_from(event.try_clone()?)?;
        for object in [event.handle(), limited.handle(), adopted.handle()] {
            take_and_drop(&object, || set_event(&event), || reset_event(&event))?;
            assert_eq!(foreign_objects::take(&event), !manual_reset);
        }
    }
    let semaphore = Semaphore::try_from(foreign_objects::semaphore(0))?;
    for object in [semaphore.handle(), semaphore.as_handle().into()] {
        take_and_drop(&object, || semaphore.release(1).map(drop), || Ok(()))?;
        assert_eq!(drain(&semaphore), 1);
    }
    Ok(())
}

#[test]
fn an_event_that_hides_its_mode_is_set_when_a_signal_is_given_back() {
    use windows_sys::Win32::Foundation::STATUS_ACCESS_DENIED;
    alone(|| {
        super::imports::intercept!(NtQueryEvent(_a: usize, _b: i32, _c: usize, _d: u32, _e: usize) -> i32, |_real| {
            STATUS_ACCESS_DENIED
        });
        let event = foreign_objects::event(true);
        take_and_drop(&event.handle(), || set_event(&event), || reset_event(&event))?;
        assert!(foreign_objects::take(&event));
        Ok(())
    });
}

#[test]
fn where_giving_back_cannot_work_cancel_is_exact_and_remove_says_so() -> Result {
    let _watchdog = watchdog();
    let timer = foreign_objects::timer();
    let semaphore = foreign_objects::semaphore(0);
    let task = Task::new();
    let wait = task.start(wait_for_handles_async(&[timer.handle()], None));
    foreign_objects::fire(&timer);
    task.await_wake();
    assert!(wait.cancel()?.is_some());

    let mut set = WaitSet::new()?;
    foreign_objects::release(&semaphore);
    set.insert(0, &foreign_objects::with_rights(&semaphore, foreign_objects::SYNCHRONIZE))?;
    assert_os_error(set.remove(&0), 5);
    assert!(set.is_empty());
    Ok(())
}

#[test]
fn a_dropped_set_future_keeps_what_it_cannot_give_back() -> Result {
    let _watchdog = watchdog();
    let timer = foreign_objects::timer();
    let semaphore = foreign_objects::semaphore(0);
    let task = Task::new();
    let mut set =
        set_of(&[&timer, &foreign_objects::with_rights(&semaphore, foreign_objects::SYNCHRONIZE)]);
    for key in [0, 1] {
        let wait = task.start(set.wait_async(None));
        if key == 0 {
            foreign_objects::fire(&timer)
        } else {
            foreign_objects::release(&semaphore)
        }
        task.await_wake();
        drop(wait);
        assert_eq!((set.wait(ZERO)?, set.wait(ZERO)?), (Some(key), None));
    }
    Ok(())
}

#[test]
fn a_set_does_not_report_a_foreign_event_that_was_reset() -> Result {
    let _watchdog = watchdog();
    let event = foreign_objects::event(true);
    let mut set = WaitSet::new()?;
    set_event(&event)?;
    set.insert(0, &event)?;
    reset_event(&event)?;
    assert_eq!(set.wait(ms(2))?, None);

    let task = Task::new();
    assert!(set.poll_wait(&mut task.context()).is_pending());
    set_event(&event)?;
    task.await_wake();
    reset_event(&event)?;
    assert_eq!(set.wait(ms(2))?, None);
    Ok(())
}

#[test]
fn a_set_does_not_report_our_own_event_after_a_reset_through_its_handle() -> Result {
    let _watchdog = watchdog();
    for is_lent_early in [true, false] {
        let event = Event::new()?;
        let task = Task::new();
        let early = is_lent_early.then(|| event.as_handle().try_clone_to_owned()).transpose()?;
        // A reset of its own must not make the event forget that it was lent.
        event.reset()?;
        let mut set = set_of(&[&event]);
        assert!(set.poll_wait(&mut task.context()).is_pending());
        event.set()?;
        task.await_wake();
        early.map_or_else(|| reset_event(&event), reset_event)?;
        assert_eq!(set.wait(ZERO)?, None);
    }
    Ok(())
}

#[test]
fn a_forgotten_wait_is_harmless_after_its_handle_is_closed() {
    alone(|| {
        let event = foreign_objects::event(false);
        let task = Task::new();
        std::mem::forget(task.start(wait_for_handles_async(&[event.handle()], None)));
        close_handle(event)?;
        // If one of these gets the closed value, a wait on that would take its signal. If none
        // does, such a wait would fail. Either would wake the task.
        let newcomers = auto_events(50);
        newcomers.iter().try_for_each(Event::set)?;
        // These make every waiter read its list again.
        let idle = Event::new()?;
        let _others: Vec<_> = (0..70).map(|_| Task::new().start(idle.wait_async(None))).collect();
        assert!(!task.is_woken_within(ms(50)));
        assert!(newcomers.iter().all(|heir| heir.wait(ZERO).unwrap()));
        Ok(())
    });
}

#[test]
fn ten_thousand_foreign_waits_leak_no_duplicate() {
    alone(|| {
        let handles = os::handle_count();
        let threads = os::thread_count();
        let task = Task::new();
        for _ in 0..10_000 {
            let event = foreign_objects::event(true);
            assert_eq!(task.start(wait_for_handles_async(&[event.handle()], None)).cancel()?, None);
            close_handle(event)?;
        }
        eventually("all is closed", || {
            (os::handle_count(), os::thread_count()) == (handles, threads)
        });
        Ok(())
    });
}

#[test]
fn a_set_takes_no_signal_from_foreign_objects_that_it_does_not_serve() -> Result {
    let _watchdog = watchdog();
    let jobs = [(); 10].map(|()| foreign_objects::semaphore(1));
    let timer = foreign_objects::timer();
    let adopted = Semaphore::try_from(foreign_objects::semaphore(1))?;
    foreign_objects::fire(&timer);
    thread::sleep(ms(30));
    let mut set = set_of(&[&handles(&jobs)[..], &[adopted.handle(), timer.handle()]].concat());
    assert_eq!(set.wait(None)?, Some(0));
    assert_eq!(jobs.iter().filter(|job| foreign_objects::take(job)).count(), 9);
    assert!(foreign_objects::take(&adopted) && foreign_objects::take(&timer));
    Ok(())
}
