//! The calls on plain handles, and conversions.

use std::io::ErrorKind;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::process::Stdio;
use std::thread;

use waitany::win32::*;
use waitany::*;
use windows_sys::Wdk::Foundation::NtQueryObject;
use windows_sys::Win32::Foundation::{self, UNICODE_STRING};
use windows_sys::Win32::System::Threading;

use super::foreign_objects;
use crate::support::*;

fn name_length(handle: impl AsHandle) -> u16 {
    const NAME_INFORMATION: i32 = 1;
    let mut answer = [UNICODE_STRING::default(); 128];
    let handle = handle.as_handle().as_raw_handle();
    let size = size_of_val(&answer) as u32;
    assert_eq!(
        unsafe {
            NtQueryObject(handle, NAME_INFORMATION, answer.as_mut_ptr().cast(), size, &mut 0)
        },
        0
    );
    answer[0].Length
}

#[test]
fn constants_are_win32s() {
    assert_eq!((INFINITE, WAIT_TIMEOUT), (Threading::INFINITE, Foundation::WAIT_TIMEOUT));
    assert_eq!(MAXIMUM_WAIT_OBJECTS, 64);
}

#[test]
fn a_win32_event_is_unnamed_manual_reset_and_not_signaled() -> Result {
    let event = create_win32_event()?;
    let named = create_named_event(super::named::unique("has-a-name"), ResetMode::Manual)?;
    assert!(name_length(&event) == 0 && name_length(named.into_inner()) > 0);
    assert_eq!(foreign_objects::flags(event.as_raw_handle()), Some(0), "it is not inherited");
    assert!(!foreign_objects::take(&event));
    set_event(&event)?;
    assert!(foreign_objects::take(&event) && foreign_objects::take(&event));
    reset_event(&event)?;
    assert!(!foreign_objects::take(&event));
    close_handle(event)
}

#[test]
fn one_set_releases_eight_threads() -> Result {
    let _watchdog = watchdog();
    let event = create_win32_event()?;
    thread::scope(|scope| {
        let waiters = [(); 8].map(|()| scope.spawn(|| wait_for_handles(&[event.handle()], None)));
        thread::sleep(ms(100));
        assert!(!waiters.iter().any(|waiter| waiter.is_finished()));
        set_event(&event)?;
        assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap().unwrap().is_some()));
        Ok(())
    })
}

#[test]
fn an_abandoned_mutex_is_a_result() -> Result {
    let _watchdog = watchdog();
    let idle = Event::new()?;
    let mutex = foreign_objects::mutex();
    let list = [idle.handle(), mutex.handle()];
    thread::scope(|scope| scope.spawn(|| assert!(foreign_objects::take(&mutex))).join()).unwrap();
    for abandoned in [true, false] {
        let first = wait_for_handles(&list, None)?.unwrap();
        assert_eq!((first.index(), first.is_abandoned()), (1, abandoned));
        release_mutex(&mutex)?;
        assert_os_error(release_mutex(&mutex), 288);
    }
    Ok(())
}

#[test]
fn background_waits_refuse_a_mutex_and_take_nothing() -> Result {
    let event = Event::auto_reset()?;
    let mutex = foreign_objects::mutex();
    let mut set = WaitSet::new()?;
    event.set()?;
    for list in [[event.handle(), mutex.handle()], [mutex.handle(), event.handle()]] {
        assert_error(
            block_on(wait_for_handles_async(&list, ZERO)),
            ErrorKind::Unsupported,
            &["mutex"],
        );
    }
    assert_error(set.insert(0, &mutex), ErrorKind::Unsupported, &["mutex"]);
    assert!(set.is_empty() && event.wait(ZERO)?);
    assert_os_error(release_mutex(&mutex), 288);
    Ok(())
}

#[test]
fn exit_code_259_is_a_code_like_any_other() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["await-stdin", "exit=259"]).stdin(Stdio::piped()).spawn()?;
    let adopted = Process::try_from(child.as_handle().try_clone_to_owned()?)?;
    let processes = [Process::from_child(&mut child)?, Process::open(child.id())?, adopted];
    for process in &processes {
        assert_eq!((process.id(), exit_code(process)?), (child.id(), None));
    }
    // The kernel ignores an id's two low bits.
    assert_error(Process::open(child.id() + 1), ErrorKind::NotFound, &[]);
    drop(child.stdin.take());
    for process in &processes {
        assert!(process.wait(None)?);
        assert_eq!(exit_code(process)?, Some(259));
    }
    assert_eq!(child.wait()?.code(), Some(259));
    Ok(())
}

#[test]
fn sources_lend_and_adopt_handles() -> Result {
    let _watchdog = watchdog();
    let event = Event::try_from(foreign_objects::event(false))?;
    let semaphore = Semaphore::try_from(foreign_objects::semaphore(1))?;
    set_event(&event)?;
    assert!(event.wait(ZERO)? && !foreign_objects::take(&event));
    assert_eq!(semaphore.release(1)?, 1);
    assert!(foreign_objects::take(&semaphore) && drain(&semaphore) == 1);
    assert_os_error(semaphore.release(100), 298);
    let timer = Timer::after(ms(1))?;
    assert!(wait_for_handles(&[timer.as_handle().into()], None)?.unwrap().is(&timer));
    Ok(())
}

#[test]
fn a_source_gives_its_own_handle_or_a_duplicate_if_it_is_shared() {
    fn convert<T>(source: T) -> Result
    where
        T: Clone + Waitable + AsRawHandle + TryInto<OwnedHandle, Error = std::io::Error>,
    {
        let value = source.as_raw_handle();
        let duplicate: OwnedHandle = source.clone().try_into()?;
        assert_ne!(duplicate.as_raw_handle(), value);
        assert_ne!(
            unsafe { Foundation::CompareObjectHandles(duplicate.as_raw_handle(), value) },
            0
        );
        close_handle(source.clone())?;
        let itself: OwnedHandle = source.try_into()?;
        assert_eq!(itself.as_raw_handle(), value);
        close_handle(itself).map(|()| assert_eq!(foreign_objects::flags(value), None))
    }
    alone(|| {
        convert(create_win32_event()?)?;
        convert(Semaphore::new(0, 1)?)?;
        convert(Process::open(std::process::id())?)?;
        convert(Mutex::try_from(foreign_objects::mutex())?)?;

        let event = create_win32_event()?;
        let mut set = set_of(&[&event]);
        let value = event.as_raw_handle();
        set_event(&event).and_then(|()| close_handle(event))?;
        assert_eq!((set.wait(ZERO)?, foreign_objects::flags(value)), (Some(0), Some(0)));
        Ok(())
    });
}

#[test]
fn try_from_the_wrong_kind_names_both_and_closes_the_handle() {
    alone(|| {
        type Convert = fn(OwnedHandle) -> Result;
        let cases: [(Convert, OwnedHandle, [&str; 2]); 4] = [
            (
                |h| Event::try_from(h).map(drop),
                foreign_objects::semaphore(1),
                ["Semaphore", "Event"],
            ),
            (|h| Event::try_from(h).map(drop), foreign_objects::timer(), ["Timer", "Event"]),
            (
                |h| Semaphore::try_from(h).map(drop),
                foreign_objects::mutex(),
                ["Mutant", "Semaphore"],
            ),
            (
                |h| Process::try_from(h).map(drop),
                foreign_objects::event(true),
                ["Event", "Process"],
            ),
        ];
        for (convert, handle, words) in cases {
            let value = handle.as_raw_handle();
            assert_error(convert(handle), ErrorKind::InvalidInput, &words);
            assert_eq!(foreign_objects::flags(value), None);
        }
        Ok(())
    });
}

#[test]
fn every_public_type_has_its_auto_traits() {
    use std::panic::{RefUnwindSafe, UnwindSafe};
    fn all_but_send<T: Sync + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>() {}
    fn all<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>() {}
    let _ = [all::<Mutex>, all::<Security>, all::<Named<Event>>, all::<ResetMode>];
    let _ = [all::<HandleOrMessage<'_>>, all_but_send::<MutexGuard<'_>>];
}

#[test]
fn a_program_that_needs_neither_imports_neither_user32_nor_advapi32() {
    let imports = |name: &str| super::imports::dlls_of(&example_path(&format!("{name}.exe")));
    assert!(imports("message_loop").contains(&"user32.dll".into()));
    for example in ["input_or_cancel", "prompt", "server", "single_instance", "supervisor"] {
        let dlls = imports(example);
        assert!(
            !dlls.contains(&"user32.dll".into()) && !dlls.contains(&"advapi32.dll".into()),
            "{dlls:?}"
        );
    }
}
