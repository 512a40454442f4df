//! The things to wait for. Each lends a counter, a late event, a due time or a descriptor.

mod child;
mod handler;
mod in_memory;
mod input;
mod output_pipe;
mod process;
mod socket;
mod standard_stream;

pub(crate) use handler::Handler;
pub(crate) use in_memory::{Event, Latch, Semaphore, Timer};
pub(crate) use input::Input;
pub(crate) use output_pipe::PipeEnd;
pub(crate) use process::Process;
pub(crate) use socket::Socket;
pub(crate) use standard_stream::{StandardStream, is_one_stream};
