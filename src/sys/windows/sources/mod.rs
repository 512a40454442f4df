//! The things to wait for. Each lends a kernel object, with a filter if its signal can mislead.

mod ctrl_c;
mod handler;
mod input;
mod latch;
mod output_pipe;
mod plain;
mod process;
mod socket;
mod standard_stream;
mod timer;

pub(crate) use handler::Handler;
pub(crate) use input::Input;
pub(crate) use latch::Latch;
pub(crate) use output_pipe::PipeEnd;
pub(crate) use plain::{Event, Mutex, Semaphore};
pub(crate) use process::Process;
pub(crate) use socket::Socket;
pub(crate) use standard_stream::{StandardStream, is_one_stream};
pub(crate) use timer::Timer;
