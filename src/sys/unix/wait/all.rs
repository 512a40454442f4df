//! Taking from several counters at one moment.

use std::sync::Arc;
use std::{io, ptr};

use super::counter::Counter;
use super::object::BorrowedObject;
use super::queue::{Listener, Offer};
use crate::sys::contract::TakeAll;
use crate::sys::{Deadline, Parker, Wakeups};

pub(crate) struct WaitAll<'a>(Vec<&'a Counter>);

/// Joins a counter's queue only to be woken, and declines the count.
struct Observer(Arc<Parker>);

impl Listener for Observer {
    fn offer(&self, _: usize, _: Offer, wakeups: &mut Wakeups) -> bool {
        wakeups.add(Some(self.0.sleeper()));
        false
    }
}

impl<'a> TakeAll<'a> for WaitAll<'a> {
    fn new(objects: Vec<BorrowedObject<'a>>) -> io::Result<Self> {
        let mut counters: Vec<&Counter> = Vec::with_capacity(objects.len());
        for counter in objects.into_iter().filter_map(BorrowedObject::counter) {
            if !counters.iter().any(|&listed| ptr::eq(listed, &**counter)) {
                counters.push(counter);
            }
        }
        Ok(Self(counters))
    }

    fn take_all(&self, deadline: Deadline) -> io::Result<Option<bool>> {
        loop {
            let is_final_check = deadline.has_passed();
            let missing = match Counter::try_take_all(&self.0) {
                Ok(()) => return Ok(Some(false)),
                Err(_) if is_final_check => return Ok(None),
                Err(missing) => missing,
            };
            // Nothing can succeed until this one is signaled, so one queue is enough.
            let parker = Arc::<Parker>::default();
            let (ticket, was_signaled) = missing.join(Arc::new(Observer(Arc::clone(&parker))), 0);
            if !was_signaled {
                parker.park(deadline);
            }
            missing.leave(ticket);
        }
    }
}
