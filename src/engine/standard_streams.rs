//! The outlets of standard output and standard error.
//!
//! They hold std's lock and flush its buffer, but write past that buffer. It would cut a write at
//! its last newline, and keep the bytes of a write that has failed.

use std::io::{self, ErrorKind, Write};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::writer::{Outlet, Sink};
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::{self, AsStream, StandardStream};

type Cell = Mutex<Option<Arc<Outlet>>>;

pub(crate) fn stdout() -> io::Result<Arc<Outlet>> {
    static OUTLET: Cell = Mutex::new(None);
    made_once(&OUTLET, || {
        let sink = StandardStream::new(io::stdout())?;
        Outlet::stream(sink, |act| act(&mut io::stdout().lock()), None, are_one_object())
    })
}

pub(crate) fn stderr() -> io::Result<Arc<Outlet>> {
    static OUTLET: Cell = Mutex::new(None);
    made_once(&OUTLET, || {
        let twin = are_one_object().then(stdout).transpose()?;
        let sink = StandardStream::new(io::stderr())?;
        Outlet::stream(sink, |act| act(&mut io::stderr().lock()), twin.as_deref(), true)
    })
}

fn are_one_object() -> bool {
    sys::is_one_stream(&io::stdout(), &io::stderr())
}

fn made_once(cell: &Cell, make: fn() -> io::Result<Arc<Outlet>>) -> io::Result<Arc<Outlet>> {
    let mut cell = lock_if_alive(cell)?;
    let outlet = cell.take().map_or_else(make, Ok)?;
    Ok(Arc::clone(cell.insert(outlet)))
}

impl<W: AsStream + Send + Sync + RefUnwindSafe> Sink for StandardStream<W> {
    fn write(&self, std_buffer: &mut dyn Write, bytes: &[u8]) -> io::Result<usize> {
        let mut refusals: u32 = 0;
        loop {
            let written: io::Result<usize> = match std_buffer.flush() {
                // std cannot write to an overlapped file or socket on Windows, but we can.
                Err(error) if error.kind() == ErrorKind::InvalidInput => self.write_once(bytes),
                flushed => flushed.and_then(|()| self.write_once(bytes)),
            };
            match written.as_ref().map_err(io::Error::kind) {
                // Another process has made the stream non-blocking, and it is full.
                Ok(0) | Err(ErrorKind::WouldBlock | ErrorKind::WriteZero) => {
                    self.await_room(refusals)?;
                    refusals = refusals.saturating_add(1);
                }
                Err(ErrorKind::Interrupted) => {}
                _ => return written.map_err(|error| self.as_broken_pipe(error)),
            }
        }
    }
}
