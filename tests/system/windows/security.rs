//! Who may open a name, and with what rights.

use std::io::ErrorKind::InvalidInput;
use std::os::windows::io::{AsHandle, AsRawHandle};

use waitany::win32::*;
use waitany::{Event, Semaphore, Timer};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::System::Threading::*;

use super::foreign_objects::{self, SYNCHRONIZE};
use super::named::unique;
use crate::support::*;

fn for_everyone(rights: u32) -> Result<Security> {
    Security::from_sddl(&format!("D:P(A;;{rights:#x};;;WD)"))
}

#[test]
fn a_name_that_allows_only_waiting_and_signaling_is_existing() -> Result {
    let security = for_everyone(SYNCHRONIZE | 2)?;
    let [event, semaphore, mutex] = ["e", "s", "m"].map(|kind| unique(&format!("limited-{kind}")));
    let Named::Created(created) = security.create_named_event(&event, ResetMode::Auto)? else {
        panic!()
    };
    let Named::Existing(existing) = create_named_event(&event, ResetMode::Manual)? else {
        panic!()
    };
    existing.set()?;
    assert!(created.wait(ZERO)? && !existing.wait(ZERO)?);

    let _created =
        (security.create_named_semaphore(&semaphore, 0, 1)?, security.create_named_mutex(&mutex)?);
    let Named::Existing(existing) = create_named_semaphore(&semaphore, 0, 1)? else { panic!() };
    assert_eq!(existing.release(1)?, 0);
    let Named::Existing(existing) = create_named_mutex(&mutex)? else { panic!() };
    assert!(existing.lock(ZERO)?.is_some());
    Ok(())
}

#[test]
fn a_name_admits_and_refuses_as_its_text_says() -> Result {
    let name = unique("wait-only");
    let owner =
        for_everyone(SYNCHRONIZE)?.create_named_event(&name, ResetMode::Manual)?.into_inner();
    // An existing object keeps its own security.
    let generous =
        Security::from_sddl("D:(A;;GA;;;WD)")?.create_named_event(&name, ResetMode::Manual)?;
    for guest in [open_named_event(&name)?, generous.into_inner()] {
        assert_os_error(guest.set(), 5);
        owner.set()?;
        assert!(guest.wait(ZERO)?);
    }

    for (number, text) in ["D:P", "D:P(D;;GA;;;WD)(A;;GA;;;WD)"].into_iter().enumerate() {
        let (closed, names) = (
            Security::from_sddl(text)?,
            ["e", "s", "m"].map(|kind| unique(&format!("closed-{number}{kind}"))),
        );
        let _event = closed.create_named_event(&names[0], ResetMode::Auto)?;
        let _others = (
            closed.create_named_semaphore(&names[1], 0, 1)?,
            closed.create_named_mutex(&names[2])?,
        );
        // Windows refuses the open. Wine always lets an object's owner wait, and refuses the rest.
        assert_os_error(open_named_event(&names[0]).and_then(|event| event.set()), 5);
        assert_os_error(
            create_named_event(&names[0], ResetMode::Auto)
                .and_then(|event| event.into_inner().set()),
            5,
        );
        assert_os_error(
            open_named_semaphore(&names[1]).and_then(|semaphore| semaphore.release(1)),
            5,
        );
        assert!(
            unsafe { OpenMutexW(MUTEX_MODIFY_STATE, 0, os::wide(&names[2]).as_ptr()) }.is_null()
        );
    }
    Ok(())
}

#[test]
fn the_maker_has_full_access_and_an_opener_only_what_it_needs() -> Result {
    let names = ["e", "s", "m"].map(|kind| unique(&format!("full-{kind}")));
    let event = create_named_event(&names[0], ResetMode::Auto)?.into_inner();
    let semaphore = create_named_semaphore(&names[1], 0, 1)?.into_inner();
    let mutex = create_named_mutex(&names[2])?.into_inner();
    let existing = create_named_event(&names[0], ResetMode::Auto)?.into_inner();
    // These have no security to set: Windows returns error 1350.
    assert_eq!(foreign_objects::rights(Event::new()?), EVENT_ALL_ACCESS);
    assert_eq!(foreign_objects::rights(Semaphore::new(0, 1)?), SEMAPHORE_ALL_ACCESS);
    assert_eq!(foreign_objects::rights(Timer::after(ms(1))?), TIMER_ALL_ACCESS);
    for (object, full_access) in [
        (event.as_handle(), EVENT_ALL_ACCESS),
        (existing.as_handle(), EVENT_ALL_ACCESS),
        (semaphore.as_handle(), SEMAPHORE_ALL_ACCESS),
        (mutex.as_handle(), MUTEX_ALL_ACCESS),
    ] {
        assert_eq!(foreign_objects::rights(object), full_access);
        let mut open_to_all = SECURITY_DESCRIPTOR::default();
        let handle = object.as_raw_handle();
        let descriptor = (&raw mut open_to_all).cast();
        unsafe {
            InitializeSecurityDescriptor(descriptor, 1);
            SetSecurityDescriptorDacl(descriptor, 1, std::ptr::null(), 0);
            assert_ne!(SetKernelObjectSecurity(handle, DACL_SECURITY_INFORMATION, descriptor), 0);
        }
    }
    assert_eq!(foreign_objects::rights(open_named_event(&names[0])?), SYNCHRONIZE | 3);
    assert_eq!(foreign_objects::rights(open_named_semaphore(&names[1])?), SYNCHRONIZE | 2);
    Ok(())
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        (" ", "empty"),
        ("D:(A;;GA;;;WD)\0(D;;GA;;;AN)", "NUL"),
        ("nonsense", "not valid SDDL"),
        ("D:(A;;GA;;;", "not valid SDDL"),
        ("D:(A;;GA;;;nobody)", "not valid SDDL"),
        ("O:BA", "who is admitted"),
    ] {
        assert_error(Security::from_sddl(text), InvalidInput, &[cause]);
    }
}
