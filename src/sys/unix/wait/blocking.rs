//! Waiting on the calling thread.

use std::cell::OnceCell;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::object::Target;
use super::timer::{DueTime, Subscription};
use super::waiter::Enrolment;
use crate::sys::contract::{AsTarget, Object};
use crate::sys::parker::Parker;
use crate::sys::unix::os::terms::{Listed, Mask};
use crate::sys::unix::os::{self, Doorbell};
use crate::sys::wakeups::Sleeper;
use crate::sys::{Deadline, Direction, MAX_TARGETS, Winner};

/// Blocks for the first of `targets`.
pub(crate) fn wait(targets: &[impl AsTarget], deadline: Deadline) -> io::Result<Option<Winner>> {
    let is_plain_descriptor = |target: Target<'_>| {
        matches!(target, Target::Descriptor(..) | Target::Foreign(_)) && !target.has_false_alarms()
    };
    if targets.iter().map(AsTarget::as_target).all(is_plain_descriptor) {
        return wait_for_descriptors(targets, deadline);
    }
    let is_last_look = deadline.has_passed();
    let index = match look(targets)? {
        None if !is_last_look => sleep(targets, deadline)?,
        found => found,
    };
    Ok(index.map(Winner::at))
}

fn wait_for_descriptors(
    targets: &[impl AsTarget],
    deadline: Deadline,
) -> io::Result<Option<Winner>> {
    loop {
        match os::poll(descriptors(targets), deadline.next_sleep())? {
            0 if deadline.has_passed() => return Ok(None),
            0 => {}
            ready => return Ok(Some(Winner::at(ready.trailing_zeros() as usize))),
        }
    }
}

/// Takes the signal of the first target that has one.
fn look(targets: &[impl AsTarget]) -> io::Result<Option<usize>> {
    // Those whose signals other threads took first. Trying them again could go on for ever.
    let mut lost: Mask = 0;
    loop {
        let first_in_memory = |end: usize| {
            (0..end).find(|&index| match targets[index].as_target() {
                Target::Counter(counter) => counter.is_signaled() && lost & 1 << index == 0,
                Target::Timer(timer) => timer.due().has_passed(),
                Target::Flag(_) | Target::Descriptor(..) | Target::Foreign(_) => false,
            })
        };
        let in_memory = first_in_memory(targets.len());
        let Some(mut index) = first_by_descriptor(targets, in_memory)?.or(in_memory) else {
            return Ok(None);
        };
        // One that was passed over may have been signaled before this one was, and must win.
        while let Some(earlier) = first_in_memory(index) {
            index = earlier;
        }
        match targets[index].as_target() {
            Target::Counter(counter) if !counter.try_take() => lost |= 1 << index,
            _ => return Ok(Some(index)),
        }
    }
}

/// The first flag or descriptor that is signaled, if it is ahead of `rival`.
fn first_by_descriptor(
    targets: &[impl AsTarget],
    rival: Option<usize>,
) -> io::Result<Option<usize>> {
    let end = rival.unwrap_or(targets.len());
    // A list that an event or a semaphore ends needs no system call. One that a timer ends still
    // reports a closed descriptor, wherever that is listed.
    let is_rival_a_timer = rival.is_some_and(|rival| targets[rival].as_target().timer().is_some());
    let could_matter = |(index, ..): Listed<'_>| {
        index < end || is_rival_a_timer && matches!(targets[index].as_target(), Target::Foreign(_))
    };
    let has_flag = targets[..end].iter().any(|it| matches!(it.as_target(), Target::Flag(_)));
    if !has_flag && !descriptors(targets).any(could_matter) {
        return Ok(None);
    }
    let ready = os::poll(descriptors(targets), Some(Duration::ZERO))?;
    for (index, target) in targets[..end].iter().map(AsTarget::as_target).enumerate() {
        let signaled = match target {
            // Its descriptor is not readable once another thread has fetched the news.
            Target::Flag(_) => target.confirm()?,
            _ => is_signaled(target, ready, index)?,
        };
        if signaled {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// For a target that is no event or semaphore, given what `os::poll` has just said.
fn is_signaled(target: Target<'_>, ready: Mask, index: usize) -> io::Result<bool> {
    Ok(ready & 1 << index != 0 && (!target.has_false_alarms() || target.confirm()?))
}

/// How a sleeping thread is woken by a counter or a timer.
enum Wakeup {
    Parker(Arc<Parker>),
    /// For a thread that sleeps on descriptors.
    Doorbell(Arc<Doorbell>),
}

fn sleep(targets: &[impl AsTarget], deadline: Deadline) -> io::Result<Option<usize>> {
    let wakeup = match descriptors(targets).next() {
        Some(_) => Wakeup::Doorbell(thread_doorbell()?),
        None => Wakeup::Parker(Arc::default()),
    };
    let waker: Waker = match &wakeup {
        Wakeup::Parker(parker) => Arc::clone(parker).into(),
        Wakeup::Doorbell(doorbell) => Arc::clone(doorbell).into(),
    };
    let subscribe = |timer: &Arc<DueTime>| {
        let waker = waker.clone();
        timer.subscribe(move |_, wakeups| wakeups.add(Some(Sleeper::own(waker.clone()))))
    };
    let _subscriptions: Vec<Subscription> = timers(targets).map(subscribe).collect();
    let mut enrolment = Enrolment::new(Sleeper::own(waker));
    enrolment.join(targets);

    let mut found = Ok(None);
    while !enrolment.is_decided() {
        found = sleep_once(targets, &wakeup, deadline);
        if !matches!(found, Ok(None)) || enrolment.is_decided() || deadline.has_passed() {
            break;
        }
    }
    // A signal that was taken beats the rest, which will still be there for the next wait.
    enrolment.stop()?.map_or(found, |index| Ok(Some(index)))
}

/// Gives the first timer or descriptor that is signaled afterwards.
fn sleep_once(
    targets: &[impl AsTarget],
    wakeup: &Wakeup,
    deadline: Deadline,
) -> io::Result<Option<usize>> {
    let until = timers(targets).map(|timer| timer.due()).fold(deadline, Deadline::min);
    let mut ready = 0;
    match wakeup {
        Wakeup::Parker(parker) => parker.park(until),
        Wakeup::Doorbell(doorbell) => {
            let bell = (MAX_TARGETS, doorbell.as_fd(), Direction::Read);
            ready = os::poll(descriptors(targets).chain([bell]), until.next_sleep())?;
            if ready & 1 << MAX_TARGETS != 0 {
                doorbell.clear();
            }
        }
    }
    for (index, target) in targets.iter().map(AsTarget::as_target).enumerate() {
        if target.timer().is_some_and(|timer| timer.due().has_passed())
            || is_signaled(target, ready, index)?
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn thread_doorbell() -> io::Result<Arc<Doorbell>> {
    thread_local! {
        static DOORBELL: OnceCell<Arc<Doorbell>> = const { OnceCell::new() };
    }
    let kept = DOORBELL.try_with(|cell| match cell.get() {
        Some(doorbell) => Ok(Arc::clone(doorbell)),
        None => Doorbell::new().map(|doorbell| Arc::clone(cell.get_or_init(|| doorbell))),
    });
    // The thread is ending, and this is another thread-local's destructor.
    kept.unwrap_or_else(|_| Doorbell::new())
}

fn timers(targets: &[impl AsTarget]) -> impl Iterator<Item = &Arc<DueTime>> {
    targets.iter().filter_map(|target| target.as_target().timer())
}

fn descriptors(targets: &[impl AsTarget]) -> impl Iterator<Item = Listed<'_>> + Clone {
    targets.iter().enumerate().filter_map(|(index, target)| {
        target.as_target().fd().map(|(fd, direction)| (index, fd, direction))
    })
}
