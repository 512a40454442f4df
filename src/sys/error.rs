//! Errors that name their cause.

use std::io;

pub(crate) fn invalid_input(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.into())
}

/// Copies an error that has to be reported to several callers.
pub(crate) fn copy_error(error: &io::Error) -> io::Error {
    let in_words = || io::Error::new(error.kind(), error.to_string());
    error.raw_os_error().map_or_else(in_words, io::Error::from_raw_os_error)
}

pub(crate) fn exiting() -> io::Error {
    io::Error::other("the process is exiting, and its other threads have been ended")
}

pub(crate) fn not_a_socket(cause: io::Error) -> io::Error {
    invalid_input(format!("this is not a socket: {cause}"))
}

pub(crate) fn no_such_process(pid: u32) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("no process has the id {pid}"))
}

pub(crate) fn not_readable() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "this input is not open for reading")
}

pub(crate) fn readiness_unknown(reason: &str) -> io::Error {
    let message = format!("cannot tell when this input is ready: {reason}");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

pub(crate) fn not_writable() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "this end of the pipe is not open for writing")
}

pub(crate) fn not_an_output_pipe(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this cannot be an OutputPipe: {reason}"))
}
