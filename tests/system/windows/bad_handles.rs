//! A bad handle fails with its Win32 code, and costs no signal.

use std::os::windows::io::{BorrowedHandle, FromRawHandle, OwnedHandle};
use std::ptr::without_provenance_mut;

use waitany::win32::*;
use waitany::*;
use windows_sys::Win32::System::Threading::EVENT_MODIFY_STATE;

use super::foreign_objects;
use crate::support::*;

fn assert_every_wait_refuses(bad: Handle<'_>, code: i32) -> Result {
    let signaled = Event::auto_reset()?;
    let due = Timer::after(ms(0))?;
    signaled.set()?;
    let good = signaled.handle();
    let due = due.handle();
    for list in [&[bad][..], &[bad, good], &[good, bad], &[due, bad], &[good, due, bad]] {
        for timeout in [ZERO, Timeout::INFINITE] {
            assert_os_error(wait_for_handles(list, timeout), code);
            assert_os_error(block_on(wait_for_handles_async(list, timeout)), code);
        }
    }
    let mut set = WaitSet::new()?;
    assert_os_error(set.insert(0, &bad), code);
    set.insert(0, &signaled)?;
    assert_eq!(set.wait(ZERO)?, Some(0));
    Ok(())
}

#[test]
fn null_closed_and_pseudo_handles_give_6() {
    // A value that was closed is soon reused. This one is past the largest handle table, and so
    // stays invalid.
    alone(|| {
        let closed: isize = 0x7FFF_FFF0;
        for value in [0, -1, -2, closed].map(|value| without_provenance_mut(value as usize)) {
            let bad = unsafe { BorrowedHandle::borrow_raw(value) };
            assert_every_wait_refuses(bad.into(), 6)?;
            assert_os_error(set_event(bad), 6);
            assert_os_error(reset_event(bad), 6);
            assert_os_error(release_mutex(bad), 6);
            let owned = || unsafe { OwnedHandle::from_raw_handle(value) };
            assert_os_error(close_handle(owned()), 6);
            assert_os_error(Event::try_from(owned()), 6);
            assert_os_error(Input::new(owned()), 6);
        }
        Ok(())
    });
}

#[test]
fn a_handle_without_synchronize_gives_5() -> Result {
    let _watchdog = watchdog();
    let event = foreign_objects::event(false);
    set_event(&event)?;
    let limited = foreign_objects::with_rights(&event, EVENT_MODIFY_STATE);
    assert_every_wait_refuses(limited.handle(), 5)?;
    assert_every_wait_refuses(Event::try_from(limited)?.handle(), 5)?;
    assert!(foreign_objects::take(&event));
    Ok(())
}

#[test]
fn signaling_needs_the_right_kind_and_the_right() -> Result {
    let semaphore = Semaphore::new(1, 9)?;
    assert_os_error(set_event(&semaphore), 6);
    assert_os_error(reset_event(&semaphore), 6);
    assert_os_error(
        Semaphore::try_from(foreign_objects::with_rights(
            &semaphore,
            foreign_objects::SYNCHRONIZE,
        ))?
        .release(1),
        5,
    );
    assert_eq!(drain(&semaphore), 1);
    let event = Event::try_from(foreign_objects::with_rights(
        foreign_objects::event(true),
        foreign_objects::SYNCHRONIZE,
    ))?;
    assert_os_error(event.set(), 5);
    assert_os_error(event.reset(), 5);
    Ok(())
}

#[test]
fn a_stale_standard_handle_that_names_no_file_is_a_missing_stream() {
    use std::io::Write;
    use std::os::windows::io::{AsHandle, AsRawHandle};

    use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
    alone(|| {
        let event = Event::new()?;
        for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE] {
            assert_ne!(unsafe { SetStdHandle(stream, event.as_handle().as_raw_handle()) }, 0);
        }
        assert_eq!(Input::stdin()?.kind(), InputKind::Null);
        OutputPipe::stdout()?.write_all(b"nowhere\n")
    });
}
