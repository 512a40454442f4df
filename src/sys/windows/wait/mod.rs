//! The ways to wait, for any kernel object.

mod all;
mod background;
pub(super) mod blocking;
mod list;
pub(super) mod object;
pub(super) mod pool;
mod set;

pub(crate) use all::WaitAll;
pub(crate) use background::Background;
pub(crate) use blocking::{wait, wait_or_message};
pub(crate) use object::{BorrowedObject, OwnedObject};
pub(crate) use set::Watcher;
