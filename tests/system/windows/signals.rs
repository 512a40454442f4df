//! Sharing the console's events with other libraries.

use std::os::windows::io::AsRawHandle;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};

use waitany::*;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::imports::intercept;
use crate::support::*;

static THEIRS: AtomicUsize = AtomicUsize::new(0);

/// Returns once the handlers have.
pub fn deliver(event: u32) {
    let thread = os::start_control_thread(unsafe { GetCurrentProcess() }, event);
    wait_for_handles(&[thread.handle()], None).unwrap();
}

pub fn install(handler: extern "system" fn(u32) -> i32) {
    assert_ne!(unsafe { SetConsoleCtrlHandler(Some(handler), 1) }, 0);
}

pub static ENTERED: LazyLock<Event> = LazyLock::new(|| Event::new().unwrap());

pub extern "system" fn wait_for_main(_: u32) -> i32 {
    ENTERED.set().unwrap();
    loop {
        std::thread::park();
    }
}

extern "system" fn count(_: u32) -> i32 {
    THEIRS.fetch_add(1, SeqCst);
    1
}

#[test]
fn a_drop_does_not_block_while_another_librarys_handler_waits_for_main() {
    alone_with(os::private_console, || {
        install(wait_for_main);
        let catchers = (Signals::new(&[Signal::Interrupt])?, Signals::new(&[Signal::Resize])?);
        os::send_to_self(Signal::Hangup);
        assert!(ENTERED.wait(None)?);
        drop(catchers);
        Ok(())
    });
}

#[test]
fn a_new_catcher_comes_in_front_of_a_later_handler_and_then_gives_way() {
    alone_with(os::private_console, || {
        let first = Signals::new(&[Signal::Quit])?;
        install(count);
        deliver(CTRL_BREAK_EVENT);
        assert_eq!((first.take(), THEIRS.load(SeqCst)), (None, 1));
        let second = Signals::shutdown()?;
        deliver(CTRL_BREAK_EVENT);
        assert_eq!((first.take(), second.take()), (Some(Signal::Quit), Some(Signal::Quit)));
        deliver(CTRL_LOGOFF_EVENT);
        assert_eq!((second.take(), THEIRS.load(SeqCst)), (None, 2));
        drop((first, second));
        [CTRL_BREAK_EVENT, CTRL_CLOSE_EVENT].into_iter().for_each(deliver);
        assert_eq!(THEIRS.load(SeqCst), 4);
        Ok(())
    });
}

#[test]
fn a_new_catcher_catches_after_a_change_of_console() {
    static LISTED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    alone_with(os::private_console, || {
        intercept!(SetConsoleCtrlHandler(handler: usize, adds: i32) -> i32, |real| {
            let mut listed = LISTED.lock().unwrap();
            let was_empty = listed.is_empty();
            listed.retain(|&other| adds != 0 || other != handler);
            listed.extend((adds != 0).then_some(handler));
            assert!(was_empty || THEIRS.load(SeqCst) > 0 || !listed.is_empty(), "Ctrl-C could end the process now");
            real(handler, adds)
        });
        let earlier = [(); 5].map(|()| Signals::shutdown().unwrap());
        // Windows empties the list. Wine does not, so do it here.
        let [handler] = LISTED.lock().unwrap()[..] else { panic!("there is not exactly one") };
        THEIRS.store(1, SeqCst);
        assert_ne!(
            unsafe {
                SetConsoleCtrlHandler(std::mem::transmute::<usize, PHANDLER_ROUTINE>(handler), 0)
            },
            0
        );
        let later = Signals::shutdown()?;
        deliver(CTRL_BREAK_EVENT);
        assert!(later.take().is_some() && earlier[0].take().is_some());
        Ok(())
    });
}

#[test]
fn once_a_close_is_caught_the_handler_never_returns() {
    alone_with(os::private_console, || {
        let signals = Signals::shutdown()?;
        let handler = os::start_control_thread(unsafe { GetCurrentProcess() }, CTRL_CLOSE_EVENT);
        assert!(signals.wait(None)?);
        drop(signals);
        assert_eq!(wait_for_handles(&[handler.handle()], ms(200))?, None);
        Ok(())
    });
}

#[test]
fn an_ignored_ctrl_c_stays_ignored() {
    alone_with(os::private_console, || {
        assert_ne!(unsafe { SetConsoleCtrlHandler(None, 1) }, 0);
        let signals = Signals::shutdown()?;
        deliver(CTRL_C_EVENT);
        assert_eq!(signals.take(), None);
        Ok(())
    });
}

#[test]
fn window_input_is_on_while_a_resize_is_caught() {
    alone_with(os::private_console, || {
        let console = os::console();
        let mode = || {
            let mut mode = 0;
            assert_ne!(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) }, 0);
            mode
        };
        for before in [ENABLE_PROCESSED_INPUT, ENABLE_PROCESSED_INPUT | ENABLE_WINDOW_INPUT] {
            assert_ne!(unsafe { SetConsoleMode(console.as_raw_handle(), before) }, 0);
            let [first, second] = [(); 2].map(|()| Signals::new(&[Signal::Resize]).unwrap());
            drop(first);
            assert_eq!(mode(), before | ENABLE_WINDOW_INPUT);
            drop(second);
            assert_eq!(mode(), before);
        }
        Ok(())
    });
}

#[test]
fn a_real_change_of_size_arrives() {
    alone_with(os::private_console, || {
        let (input, _) = os::terminal();
        let resize = Signals::new(&[Signal::Resize])?;
        let screen = std::fs::File::options().read(true).write(true).open("CONOUT$")?;
        let grow = || {
            assert_ne!(
                unsafe {
                    SetConsoleScreenBufferSize(screen.as_raw_handle(), COORD { X: 200, Y: 300 })
                },
                0
            );
            Ok(())
        };
        assert!(
            during(grow, || wait_for_handles(&[input.handle(), resize.handle()], None))?
                .unwrap()
                .is(&resize)
        );
        Ok(())
    });
}

#[test]
fn ctrl_c_and_ctrl_break_are_told_apart() {
    alone_with(os::private_console, || {
        let ctrl_c = Signals::shutdown()?;
        assert_ne!(unsafe { SetConsoleCtrlHandler(None, 0) }, 0);
        [CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_BREAK_EVENT].into_iter().for_each(deliver);
        for interrupt in [Signal::Quit, Signal::Interrupt] {
            assert_eq!((ctrl_c.wait(ZERO)?, ctrl_c.take()), (true, Some(interrupt)));
        }
        assert_eq!((ctrl_c.wait(ZERO)?, ctrl_c.take()), (false, None));
        Ok(())
    });
}
