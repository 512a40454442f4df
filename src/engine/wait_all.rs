//! The wait for all of a list.

use std::io;

use crate::sys::contract::{AsObject, Object, TakeAll};
use crate::sys::{self, BorrowedObject, Deadline, WaitAll};

/// Returns whether a mutex among them was abandoned, or `None` if time ran out.
pub(crate) fn wait_all(objects: &[impl AsObject], deadline: Deadline) -> io::Result<Option<bool>> {
    let (together, mut unseen): (Vec<BorrowedObject<'_>>, Vec<BorrowedObject<'_>>) =
        objects.iter().map(AsObject::as_object).partition(|object| object.is_taken_atomically());
    let together = WaitAll::new(together)?;
    // A wait takes nothing from these, so there is nothing to undo if time runs out.
    while !unseen.is_empty() {
        let Some(winner) = sys::wait(&unseen, deadline)? else { return Ok(None) };
        let seen = unseen[winner.index];
        unseen.retain(|object| *object != seen);
    }
    together.take_all(deadline)
}
