//! Waiting on the calling thread.

use std::cell::OnceCell;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::list_wait::ListWait;
use super::object::BorrowedObject;
use super::timer::{DueTime, Subscription};
use crate::sys::contract::{AsObject, Object};
use crate::sys::unix::os::terms::{Listed, Mask};
use crate::sys::unix::os::{self, Notifier};
use crate::sys::{Deadline, Direction, MAX_OBJECTS, Parker, Sleeper, Winner};

/// Blocks for the first of `objects`.
pub(crate) fn wait(objects: &[impl AsObject], deadline: Deadline) -> io::Result<Option<Winner>> {
    let is_plain_descriptor =
        |object: BorrowedObject<'_>| object.is_only_a_descriptor() && !object.has_false_alarms();
    if objects.iter().map(AsObject::as_object).all(is_plain_descriptor) {
        return wait_for_descriptors(objects, deadline);
    }
    let is_final_check = deadline.has_passed();
    // The sleep's own poll finds a descriptor that is ready, so checking first would waste a call.
    let needs_check = |object: BorrowedObject<'_>| match object {
        BorrowedObject::Descriptor(descriptor, _) => descriptor.holds_answer(),
        _ => !matches!(object, BorrowedObject::Foreign(_)),
    };
    let checks_first = is_final_check || objects.iter().map(AsObject::as_object).any(needs_check);
    let index = match if checks_first { check_now(objects)? } else { None } {
        None if !is_final_check => sleep(objects, deadline)?,
        found => found,
    };
    Ok(index.map(Winner::at))
}

fn wait_for_descriptors(
    objects: &[impl AsObject],
    deadline: Deadline,
) -> io::Result<Option<Winner>> {
    loop {
        match os::poll(descriptors(objects), deadline.next_sleep())? {
            0 if deadline.has_passed() => return Ok(None),
            0 => {}
            ready => return Ok(Some(Winner::at(ready.trailing_zeros() as usize))),
        }
    }
}

/// Takes the signal of the first object that has one.
fn check_now(objects: &[impl AsObject]) -> io::Result<Option<usize>> {
    // The counters whose signals another thread took just before us. Trying them again could go on
    // forever.
    let mut lost: Mask = 0;
    loop {
        let first_in_memory = |end: usize| {
            (0..end).find(|&index| match objects[index].as_object() {
                BorrowedObject::Counter(counter) => counter.is_signaled() && lost & 1 << index == 0,
                BorrowedObject::Timer(timer) => timer.due().has_passed(),
                BorrowedObject::Descriptor(descriptor, _) => descriptor.holds_answer(),
                BorrowedObject::LateEvent(_) | BorrowedObject::Foreign(_) => false,
            })
        };
        let in_memory = first_in_memory(objects.len());
        let Some(mut index) = first_by_descriptor(objects, in_memory)?.or(in_memory) else {
            return Ok(None);
        };
        // An earlier object may have been signaled after we passed it, but before this one was. It
        // must win then.
        while let Some(earlier) = first_in_memory(index) {
            index = earlier;
        }
        match objects[index].as_object() {
            BorrowedObject::Counter(counter) if !counter.try_take() => lost |= 1 << index,
            _ => return Ok(Some(index)),
        }
    }
}

/// The first late event or descriptor that is signaled, if it is ahead of `rival`.
fn first_by_descriptor(
    objects: &[impl AsObject],
    rival: Option<usize>,
) -> io::Result<Option<usize>> {
    let end = rival.unwrap_or(objects.len());
    // Objects behind the rival cannot win. If there are no others, this skips the poll.
    let needs_poll = |object: BorrowedObject<'_>| {
        object.fd().is_some() || matches!(object, BorrowedObject::LateEvent(_))
    };
    if !objects[..end].iter().map(AsObject::as_object).any(needs_poll) {
        return Ok(None);
    }
    let ready = os::poll(descriptors(objects), Some(Duration::ZERO))?;
    for (index, object) in objects[..end].iter().map(AsObject::as_object).enumerate() {
        let signaled = match object {
            // Ask it directly: another thread may have cleared its descriptor already.
            BorrowedObject::LateEvent(_) => object.confirm()?,
            _ => is_signaled(object, ready, index)?,
        };
        if signaled {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// For an object that is no event or semaphore, given what `os::poll` has just said.
fn is_signaled(object: BorrowedObject<'_>, ready: Mask, index: usize) -> io::Result<bool> {
    Ok(ready & 1 << index != 0 && (!object.has_false_alarms() || object.confirm()?))
}

/// How a sleeping thread is woken by a counter or a timer.
enum Wakeup {
    Parker(Arc<Parker>),
    /// For a thread that sleeps on descriptors.
    Notifier(Arc<Notifier>),
}

fn sleep(objects: &[impl AsObject], deadline: Deadline) -> io::Result<Option<usize>> {
    let wakeup = match descriptors(objects).next() {
        Some(_) => Wakeup::Notifier(thread_notifier()?),
        None => Wakeup::Parker(Arc::default()),
    };
    let waker: Waker = match &wakeup {
        Wakeup::Parker(parker) => Arc::clone(parker).into(),
        Wakeup::Notifier(notifier) => Arc::clone(notifier).into(),
    };
    let subscribe = |timer: &Arc<DueTime>| {
        let waker = waker.clone();
        timer.subscribe(move |_, wakeups| wakeups.add(Some(Sleeper::own(waker.clone()))))
    };
    let _subscriptions: Vec<Subscription> = timers(objects).map(subscribe).collect();
    let mut wait = ListWait::new(Sleeper::own(waker));
    wait.join(objects);

    let mut found = Ok(None);
    while !wait.is_decided() {
        found = sleep_once(objects, &wakeup, deadline);
        if !matches!(found, Ok(None)) || wait.is_decided() || deadline.has_passed() {
            break;
        }
    }
    // A count that was handed to us wins. A timer or a descriptor stays signaled for the next wait.
    wait.stop()?.map_or(found, |index| Ok(Some(index)))
}

/// Returns the first timer or descriptor that is signaled afterwards.
fn sleep_once(
    objects: &[impl AsObject],
    wakeup: &Wakeup,
    deadline: Deadline,
) -> io::Result<Option<usize>> {
    let until = timers(objects).map(|timer| timer.due()).fold(deadline, Deadline::min);
    let mut ready = 0;
    match wakeup {
        Wakeup::Parker(parker) => parker.park(until),
        Wakeup::Notifier(notifier) => {
            let own = (MAX_OBJECTS, notifier.as_fd(), Direction::Read);
            ready = os::poll(descriptors(objects).chain([own]), until.next_sleep())?;
            if ready & 1 << MAX_OBJECTS != 0 {
                notifier.clear();
            }
        }
    }
    for (index, object) in objects.iter().map(AsObject::as_object).enumerate() {
        if object.timer().is_some_and(|timer| timer.due().has_passed())
            || is_signaled(object, ready, index)?
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn thread_notifier() -> io::Result<Arc<Notifier>> {
    thread_local! {
        static NOTIFIER: OnceCell<Arc<Notifier>> = const { OnceCell::new() };
    }
    let kept = NOTIFIER.try_with(|cell| match cell.get() {
        Some(notifier) => Ok(Arc::clone(notifier)),
        None => Notifier::new().map(|notifier| Arc::clone(cell.get_or_init(|| notifier))),
    });
    // The thread is ending, and this is another thread-local's destructor.
    kept.unwrap_or_else(|_| Notifier::new())
}

fn timers(objects: &[impl AsObject]) -> impl Iterator<Item = &Arc<DueTime>> {
    objects.iter().filter_map(|object| object.as_object().timer())
}

fn descriptors(objects: &[impl AsObject]) -> impl Iterator<Item = Listed<'_>> + Clone {
    objects.iter().enumerate().filter_map(|(index, object)| {
        object.as_object().fd().map(|(fd, direction)| (index, fd, direction))
    })
}
