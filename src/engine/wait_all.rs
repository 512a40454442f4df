//! The wait for all of a list.

use std::io;

use crate::sys::contract::{AsTarget, Object, TakeAll};
use crate::sys::{self, Deadline, Target, Together};

/// Tells whether a mutex among them was abandoned, or gives `None` when time has run out.
pub(crate) fn wait_all(targets: &[impl AsTarget], deadline: Deadline) -> io::Result<Option<bool>> {
    let (together, mut unseen): (Vec<Target<'_>>, Vec<Target<'_>>) =
        targets.iter().map(AsTarget::as_target).partition(|target| target.is_taken_atomically());
    let together = Together::new(together)?;
    // A wait takes nothing from these, so there is nothing to undo if time runs out.
    while !unseen.is_empty() {
        let Some(winner) = sys::wait(&unseen, deadline)? else { return Ok(None) };
        let seen = unseen[winner.index];
        unseen.retain(|target| *target != seen);
    }
    together.take_all(deadline)
}
