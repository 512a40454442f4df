//! The things to wait for. Each lends a kernel object, with a filter if its signal can mislead.

mod ctrl_c;
mod event;
mod handler;
mod input;
mod latch;
mod mutex;
mod output_pipe;
mod process;
mod semaphore;
mod socket;
mod standard_stream;
mod timer;

pub(crate) use event::Event;
pub(crate) use handler::Handler;
pub(crate) use input::Input;
pub(crate) use latch::Latch;
pub(crate) use mutex::Mutex;
pub(crate) use output_pipe::PipeEnd;
pub(crate) use process::Process;
pub(crate) use semaphore::Semaphore;
pub(crate) use socket::Socket;
pub(crate) use standard_stream::{StandardStream, is_one_stream};
pub(crate) use timer::Timer;
