//! The one writer of standard output, and that of standard error.
//!
//! They write through std, which turns UTF-8 into a Windows console's text, and accepts every
//! write to a stream that is missing.

use std::io::{self, ErrorKind, Write};

use super::writer::Writer;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::{self, AsStream};

pub(crate) fn stdout() -> io::Result<Writer> {
    static WRITER: Mutex<Option<Writer>> = Mutex::new(None);
    shared(&WRITER, |bytes| write_all(io::stdout().lock(), bytes))
}

pub(crate) fn stderr() -> io::Result<Writer> {
    static WRITER: Mutex<Option<Writer>> = Mutex::new(None);
    shared(&WRITER, |bytes| write_all(io::stderr().lock(), bytes))
}

fn shared(
    place: &Mutex<Option<Writer>>,
    write_all: fn(&[u8]) -> io::Result<()>,
) -> io::Result<Writer> {
    let mut place = lock_if_alive(place)?;
    let writer = place.take().map_or_else(|| Writer::new(write_all), Ok)?;
    Ok(place.insert(writer).clone())
}

/// It holds std's lock until std's buffer is empty. So no `println!` gets in between. And if the
/// program exits meanwhile, std finds the lock taken and skips its last flush, which could block.
fn write_all(mut stream: impl Write + AsStream, mut bytes: &[u8]) -> io::Result<()> {
    let (mut most, mut refusals): (usize, u32) = (usize::MAX, 0);
    loop {
        let written = match &bytes[..bytes.len().min(most)] {
            [] => match stream.flush() {
                Ok(()) => return Ok(()),
                Err(error) => Err(error),
            },
            part => stream.write(part),
        };
        match written.as_ref().map_err(io::Error::kind) {
            // Another process has made the stream non-blocking, and it is full.
            Ok(0) | Err(ErrorKind::WouldBlock | ErrorKind::WriteZero) => {
                most = sys::await_room(&stream, refusals)?;
                refusals = refusals.saturating_add(1);
            }
            Ok(&count) => (bytes, refusals) = (&bytes[count..], 0),
            Err(ErrorKind::Interrupted) => {}
            Err(_) => {
                return written.map(drop).map_err(|error| sys::as_broken_pipe(&stream, error));
            }
        }
    }
}
