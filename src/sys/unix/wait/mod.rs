//! The objects that can be waited for, and the ways to wait.

mod all;
mod background;
mod blocking;
pub(super) mod counter;
pub(super) mod descriptor;
pub(super) mod kept;
pub(super) mod late_event;
mod list_wait;
pub(super) mod object;
mod queue;
mod reactor;
mod set;
pub(super) mod timer;

pub(crate) use all::WaitAll;
pub(crate) use background::Background;
pub(crate) use blocking::wait;
pub(crate) use object::{BorrowedObject, OwnedObject};
pub(crate) use set::Watcher;
