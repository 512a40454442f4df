//! The calls that waiting is built from. The loom tests put a model of the kernel in this folder's
//! place.

mod objects;
mod thread;
mod wait;

pub(crate) use objects::*;
pub(crate) use thread::{Thread, process_is_exiting};
pub(crate) use wait::wait;
