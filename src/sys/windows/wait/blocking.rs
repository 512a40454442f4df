//! Waiting on the calling thread.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::OnceLock;

use super::list::{List, MESSAGE};
use super::object::{unwatch_all, watch_all};
use crate::sys::contract::AsObject;
use crate::sys::windows::kernel::classify::Origin;
use crate::sys::windows::kernel::{self, Mode, handle};
use crate::sys::{Deadline, Winner};

/// Blocks for the first of `objects`. Unless one is filtered, this is one kernel call.
pub(crate) fn wait(objects: &[impl AsObject], deadline: Deadline) -> io::Result<Option<Winner>> {
    wait_in_mode(objects, deadline, Mode::Any)
}

/// The same for up to 63 objects and the thread's messages, whose index is past the list's end.
pub(crate) fn wait_or_message(
    objects: &[impl AsObject],
    deadline: Deadline,
) -> io::Result<Option<Winner>> {
    let winner = wait_in_mode(objects, deadline, Mode::OrMessage)?;
    // Windows may report a message first, and a busy queue would then starve the handles.
    if winner.is_some_and(|winner| winner.index == MESSAGE) && !objects.is_empty() {
        return Ok(wait(objects, Deadline::Now)?.or(winner));
    }
    Ok(winner)
}

fn wait_in_mode(
    objects: &[impl AsObject],
    deadline: Deadline,
    mode: Mode,
) -> io::Result<Option<Winner>> {
    let mut list = List::new();
    let mut is_filtered = false;
    for (index, object) in objects.iter().map(AsObject::as_object).enumerate() {
        handle::check_real(object.handle)?;
        is_filtered |= object.filter().is_some();
        list.push(index, object.handle);
    }
    if !is_filtered {
        return list.wait(deadline, mode);
    }

    let is_final_check = deadline.has_passed();
    let ready = first_ready(objects)?;
    if is_final_check || ready.is_some() {
        return check_beside(objects, ready, mode);
    }
    watch_all(objects)?;
    let slept = sleep_past_false_alarms(objects, &list, deadline, mode);
    unwatch_all(objects);
    match slept? {
        Some(winner) => Ok(Some(winner)),
        // A pipe's event may not be set yet, and a false alarm may have hidden a later object.
        None => check_beside(objects, first_ready(objects)?, mode),
    }
}

fn sleep_past_false_alarms(
    objects: &[impl AsObject],
    list: &List<'_>,
    deadline: Deadline,
    mode: Mode,
) -> io::Result<Option<Winner>> {
    while let Some(winner) = list.wait(deadline, mode)? {
        if winner.index == MESSAGE || objects[winner.index].as_object().passes_filter()? {
            return Ok(Some(winner));
        }
        if deadline.has_passed() {
            break;
        }
    }
    Ok(None)
}

/// The first filtered object that is ready.
fn first_ready(objects: &[impl AsObject]) -> io::Result<Option<usize>> {
    for (index, object) in objects.iter().enumerate() {
        if object.as_object().filter().map_or(Ok(false), |filter| filter.is_ready())? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Checks the plain objects, knowing that `ready` is the first filtered one that is ready.
fn check_beside(
    objects: &[impl AsObject],
    ready: Option<usize>,
    mode: Mode,
) -> io::Result<Option<Winner>> {
    let mut list = List::new();
    let mut stand_in = ready;
    for (index, object) in objects.iter().map(AsObject::as_object).enumerate() {
        if object.filter().is_some() {
            continue;
        }
        if ready.is_some_and(|ready| ready < index) {
            // It cannot win, but a bad foreign handle must still be an error. So the kernel gets
            // it, behind a set event that keeps the wait from taking its signal.
            if object.origin() != Origin::Foreign {
                continue;
            }
            if let Some(ready) = stand_in.take() {
                list.push(ready, always_signaled()?);
            }
        }
        list.push(index, object.handle);
    }
    // A signaled handle beats a message.
    let mode = if ready.is_some() { Mode::Any } else { mode };
    let is_needless = list.is_empty() && mode == Mode::Any;
    let plain = if is_needless { None } else { list.wait(Deadline::Now, mode)? };
    Ok(plain.or(ready.map(Winner::at)))
}

/// An event that is always set, to stand in a list for an object that is known to be ready.
fn always_signaled() -> io::Result<BorrowedHandle<'static>> {
    static EVENT: OnceLock<OwnedHandle> = OnceLock::new();
    if let Some(event) = EVENT.get() {
        return Ok(event.as_handle());
    }
    let event = kernel::create_event(true)?;
    kernel::set_event(event.as_handle())?;
    Ok(EVENT.get_or_init(|| event).as_handle())
}
