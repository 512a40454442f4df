//! The rules of waiting that are the same on every system. Nothing here calls the OS.

mod async_wait;
mod catcher;
mod lines;
mod output;
mod reader;
mod set;
pub(crate) mod standard_streams;
mod wait_all;
pub(crate) mod writer;

pub(crate) use async_wait::AsyncWait;
pub(crate) use catcher::Catcher;
pub use lines::Line;
pub(crate) use lines::{decode_lossily, decode_strictly};
pub(crate) use output::Output;
pub(crate) use reader::Reader;
pub(crate) use set::Set;
pub(crate) use wait_all::wait_all;
