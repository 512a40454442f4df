//! The wait for all, with what only Windows has.

use std::os::windows::io::{AsHandle, BorrowedHandle};
use std::ptr::without_provenance_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{slice, thread};

use waitany::win32::*;
use waitany::*;
use windows_sys::Win32::Foundation::{CompareObjectHandles, HANDLE};

use super::foreign_objects;
use super::imports::intercept;
use super::named::unique;
use crate::support::*;

#[test]
fn two_handles_to_one_object_count_once_and_never_reach_the_kernel() {
    alone(|| {
        // Such a pair would also abort Wine's server.
        intercept!(WaitForMultipleObjectsEx(count: u32, list: *const HANDLE, all: i32, a: u32, b: i32) -> u32, |real| {
            let handles = unsafe { slice::from_raw_parts(list, count as usize) };
            for (at, &one) in handles.iter().enumerate().filter(|_| all != 0) {
                assert!(handles[..at].iter().all(|&other| unsafe { CompareObjectHandles(one, other) } == 0));
            }
            real(count, list, all, a, b)
        });
        let own = Semaphore::new(2, 9)?;
        let foreign = foreign_objects::semaphore(2);
        let name = unique("twice");
        let named = create_named_semaphore(&name, 2, 9)?.into_inner();
        let opened = open_named_semaphore(&name)?;
        let own_copy = own.as_handle().try_clone_to_owned()?;
        let foreign_copy = foreign.try_clone()?;
        let adopted = Semaphore::try_from(own_copy.try_clone()?)?;
        let lone = foreign_objects::semaphore(2);
        let list = [
            [
                own_copy.handle(),
                own.handle(),
                adopted.handle(),
                own.as_handle().into(),
                lone.handle(),
            ],
            [
                foreign.handle(),
                named.handle(),
                foreign_copy.handle(),
                opened.handle(),
                lone.handle(),
            ],
        ]
        .concat();
        let taken = [(); 3].map(|()| wait_for_all_handles(&list, ZERO).unwrap().is_some());
        assert_eq!(
            (taken, drain(&own), drain(&named), foreign_objects::take(&foreign)),
            ([true, true, false], 0, 0, false)
        );
        Ok(())
    });
}

#[test]
fn our_own_unnamed_objects_are_not_compared() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        intercept!(CompareObjectHandles(a: usize, b: usize) -> i32, |real| {
            CALLS.fetch_add(100, SeqCst);
            real(a, b)
        });
        intercept!(NtQueryObject(a: usize, b: i32, c: usize, d: u32, e: usize) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            real(a, b, c, d, e)
        });
        let own = semaphores(32, 2);
        let foreign = [(); 32].map(|()| foreign_objects::semaphore(1));
        assert!(wait_for_all_handles(&handles(&own), None)?.is_some());
        assert_eq!(CALLS.load(SeqCst), 0);
        assert!(
            wait_for_all_handles(&[handles(&own), handles(&foreign)].concat(), None)?.is_some()
        );
        assert!(CALLS.load(SeqCst) <= 32, "{CALLS:?} calls");
        Ok(())
    });
}

#[test]
fn a_bad_handle_fails_before_the_wait_sleeps_and_takes_nothing() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(1, 1)?;
    let idle = Timer::after(ms(999_999))?;
    let limited = foreign_objects::with_rights(&semaphore, 2);
    let invalid = [0, usize::MAX, 0x7FFF_FFF0]
        .map(|value| unsafe { BorrowedHandle::borrow_raw(without_provenance_mut(value)) });
    for (bad, code) in invalid.map(|bad| (bad, 6)).into_iter().chain([(limited.as_handle(), 5)]) {
        assert_os_error(
            wait_for_all_handles(&[semaphore.handle(), idle.handle(), bad.into()], None),
            code,
        );
    }
    assert_eq!(drain(&semaphore), 1);
    Ok(())
}

#[test]
fn an_abandoned_mutex_is_reported_and_all_are_owned() -> Result {
    let _watchdog = watchdog();
    let mutexes = [foreign_objects::mutex(), foreign_objects::mutex()];
    let event = Event::new()?;
    thread::scope(|scope| scope.spawn(|| assert!(foreign_objects::take(&mutexes[1]))).join())
        .unwrap();
    let list = [event.handle(), mutexes[0].handle(), mutexes[1].handle()];
    assert_eq!(wait_for_all_handles(&list, ms(5))?, None);
    assert_os_error(release_mutex(&mutexes[0]), 288);
    event.set()?;
    for abandoned in [true, false] {
        assert_eq!(wait_for_all_handles(&list, None)?.unwrap().is_abandoned(), abandoned);
        mutexes.iter().try_for_each(release_mutex)?;
    }
    Ok(())
}
