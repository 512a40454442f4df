//! The wait for handles or window messages.

use std::io::{ErrorKind, Write};
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};
use std::time::Instant;

use waitany::win32::HandleOrMessage::Message;
use waitany::win32::*;
use waitany::*;
use windows_sys::Win32::System::Threading::GetCurrentThreadId;
use windows_sys::Win32::UI::WindowsAndMessaging::*;

use super::imports::intercept;
use crate::support::*;

/// Wine starts its desktop on first use, and a window that another thread or process creates during
/// that start fails with error 0. So each test calls this before it, or a child, uses messages.
fn start_desktop() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| assert!(!unsafe { GetDesktopWindow() }.is_null()));
}

fn peek(flags: u32) -> bool {
    unsafe { PeekMessageW(&mut MSG::default(), null_mut(), 0, 0, flags) != 0 }
}

/// Gives this thread an empty queue, and a way to post to it.
fn poster() -> impl Fn() -> Result + Copy + Send {
    while peek(PM_REMOVE) {}
    let thread = unsafe { GetCurrentThreadId() };
    move || {
        assert_ne!(unsafe { PostThreadMessageW(thread, WM_USER, 0, 0) }, 0);
        Ok(())
    }
}

fn index(news: Result<Option<HandleOrMessage<'_>>>) -> Option<usize> {
    match news.unwrap()? {
        HandleOrMessage::Handle(first) => Some(first.index()),
        Message => panic!("a message came"),
    }
}

#[test]
fn a_posted_message_ends_the_wait_until_it_is_removed() -> Result {
    let _watchdog = watchdog();
    start_desktop();
    let post = poster();
    let events = auto_events(63);
    let timer = Timer::after(ms(999_999))?;
    for list in [&[][..], &handles(&events), &[timer.handle(); 2], &[events[0].handle(); 2]] {
        assert_eq!(wait_for_handles_or_messages(list, ZERO)?, None);
        assert_eq!(during(post, || wait_for_handles_or_messages(list, None))?, Some(Message));
        assert!(peek(PM_NOREMOVE));
        for timeout in [ZERO, Timeout::INFINITE] {
            assert_eq!(wait_for_handles_or_messages(list, timeout)?, Some(Message));
        }
        assert!(peek(PM_REMOVE));
    }
    Ok(())
}

#[test]
fn a_sent_message_ends_the_wait() -> Result {
    let _watchdog = watchdog();
    start_desktop();
    let class = os::wide("STATIC");
    let none = null_mut();
    let window = unsafe {
        CreateWindowExW(0, class.as_ptr(), null(), 0, 0, 0, 0, 0, HWND_MESSAGE, none, none, null())
    } as usize;
    assert_ne!(window, 0);
    let _ = poster();
    let send = || {
        unsafe { SendMessageW(window as _, WM_USER, 0, 0) };
        Ok(())
    };
    // The sender is released by the peek, which has nothing to fetch.
    let (news, fetched) =
        during(send, || (wait_for_handles_or_messages(&[], None), peek(PM_REMOVE)));
    assert_eq!((news?, fetched), (Some(Message), false));
    Ok(())
}

#[test]
fn every_kind_of_source_ends_the_wait_and_beats_a_message() {
    start_desktop();
    alone_with(os::private_console, || {
        let post = poster();
        let (reader, mut writer) = std::io::pipe()?;
        let (near, mut far) = tcp_pair()?;
        let input = Input::new(reader)?;
        let socket = Socket::new(near)?;
        let timer = Timer::after(ms(999_999))?;
        let signals = Signals::shutdown()?;
        let event = Event::new()?;
        let list =
            [signals.handle(), socket.handle(), timer.handle(), input.handle(), event.handle()];
        let interrupt = &mut || {
            os::interrupt_self();
            Ok(())
        };
        let steps: [&mut (dyn FnMut() -> Result + Send); 5] = [
            interrupt,
            &mut || far.write_all(b"x"),
            &mut || timer.set(ms(1)),
            &mut || writer.write_all(b"x"),
            &mut || event.set(),
        ];
        for (place, step) in steps.into_iter().enumerate().rev() {
            let list = &list[..=place];
            assert_eq!(
                index(during(step, || wait_for_handles_or_messages(list, None))),
                Some(place)
            );
            post()?;
            assert_eq!(index(wait_for_handles_or_messages(list, None)), Some(place));
            assert!(peek(PM_REMOVE));
        }
        Ok(())
    });
}

type MessageWait = extern "system" fn(u32, *const *mut std::ffi::c_void, u32, u32, u32) -> u32;

/// The crate looks the function up at its first use, so the import table has no place for it.
fn replace_message_wait(replacement: MessageWait) {
    static REPLACEMENT: OnceLock<MessageWait> = OnceLock::new();
    REPLACEMENT.set(replacement).unwrap();
    intercept!(GetProcAddress(module: usize, name: *const i8) -> usize, |real| {
        let is_the_wait = unsafe { std::ffi::CStr::from_ptr(name) } == c"MsgWaitForMultipleObjectsEx";
        if is_the_wait { *REPLACEMENT.get().unwrap() as usize } else { real(module, name) }
    });
}

#[test]
fn an_early_kernel_makes_no_message_wait_early() {
    extern "system" fn early(
        count: u32,
        list: *const *mut std::ffi::c_void,
        millis: u32,
        mask: u32,
        flags: u32,
    ) -> u32 {
        unsafe { MsgWaitForMultipleObjectsEx(count, list, millis.saturating_sub(100), mask, flags) }
    }
    start_desktop();
    alone(|| {
        replace_message_wait(early);
        let _ = poster();
        let timer = Timer::after(ms(999_999))?;
        for list in [&[][..], &[timer.handle()]] {
            let start = Instant::now();
            assert!(
                wait_for_handles_or_messages(list, ms(120))?.is_none()
                    && start.elapsed() >= ms(120)
            );
        }
        Ok(())
    });
}

#[test]
fn a_handle_beats_a_message_although_the_kernel_reports_the_message_first() {
    extern "system" fn message_first(
        count: u32,
        list: *const *mut std::ffi::c_void,
        millis: u32,
        mask: u32,
        flags: u32,
    ) -> u32 {
        match unsafe { MsgWaitForMultipleObjectsEx(0, null(), 0, mask, flags) } {
            0 => count,
            _ => unsafe { MsgWaitForMultipleObjectsEx(count, list, millis, mask, flags) },
        }
    }
    start_desktop();
    alone(|| {
        replace_message_wait(message_first);
        let event = Event::auto_reset()?;
        let timer = Timer::after(ms(999_999))?;
        poster()()?;
        for list in [&[event.handle()][..], &[event.handle(), timer.handle()]] {
            for timeout in [ZERO, Timeout::INFINITE] {
                event.set()?;
                assert_eq!(index(wait_for_handles_or_messages(list, timeout)), Some(0));
                assert_eq!(wait_for_handles_or_messages(list, timeout)?, Some(Message));
            }
        }
        Ok(())
    });
}

#[test]
fn sixty_four_handles_are_refused() -> Result {
    let events = auto_events(64);
    events[0].set()?;
    assert_error(
        wait_for_handles_or_messages(&handles(&events), None),
        ErrorKind::InvalidInput,
        &["64", "limit is 63"],
    );
    assert!(events[0].wait(ZERO)?);
    Ok(())
}

#[test]
fn the_example_dispatches_a_workers_message_and_quits() -> Result {
    let _watchdog = watchdog();
    start_desktop();
    let output = example("message_loop").output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(
        text.starts_with("the worker is done, and the title is \"working\"\nquit after"),
        "{text}"
    );
    Ok(())
}
