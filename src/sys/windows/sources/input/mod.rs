//! Consoles, pipes and files. None of their own handles says whether a read would block.

mod console;
mod ends;
mod keys;
mod line_editor;
mod pipe;
mod probe;
mod reader_thread;
mod small_read;

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::sync::{Arc, Weak};

use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, FILE_TYPE_DISK, FILE_TYPE_PIPE};

use self::console::Console;
use self::pipe::Pipe;
use super::event::Event;
use crate::sys::InputKind;
use crate::sys::error::readiness_unknown;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::classify::{Kind, is_console_input, is_same_object};
use crate::sys::windows::kernel::file::{self, File, Medium};
use crate::sys::windows::kernel::handle::check_real;
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};

#[derive(Clone)]
pub(crate) struct Input {
    owned: OwnedObject,
    reader: Reader,
}

#[derive(Clone)]
enum Reader {
    Console(Arc<Console>),
    Pipe(Arc<Pipe>),
    File(Arc<File>),
    Null,
}

impl Input {
    pub(crate) fn stdin() -> io::Result<Self> {
        /// All `Input`s for a piped stdin share this. With one each, a peek by one would block
        /// behind the other's pending probe.
        static STDIN_PIPE: Mutex<Weak<Pipe>> = Mutex::new(Weak::new());

        let stdin = io::stdin();
        // After a close, the value may have gone to another object, such as an event of ours.
        if !matches!(Kind::of(stdin.as_handle()), Ok(Kind::File)) {
            return Self::always_ready(Reader::Null);
        }
        let handle = stdin.as_handle().try_clone_to_owned()?;
        let mut known = lock_if_alive(&STDIN_PIPE)?;
        let is_stdin = |pipe: &Arc<Pipe>| is_same_object(pipe.file(), handle.as_handle());
        if let Some(pipe) = known.upgrade().filter(is_stdin) {
            return Ok(Self::filtered(pipe, Reader::Pipe));
        }
        let input = Self::new(handle)?;
        if let Reader::Pipe(pipe) = &input.reader {
            *known = Arc::downgrade(pipe);
        }
        Ok(input)
    }

    pub(crate) fn stdin_cooked() -> io::Result<Self> {
        let stdin = Self::stdin()?;
        let Reader::Console(console) = &stdin.reader else { return Ok(stdin) };
        let cooked = Console { handle: console.handle.try_clone()?, is_cooked: true };
        Ok(Self::filtered(Arc::new(cooked), Reader::Console))
    }

    pub(crate) fn new(handle: OwnedHandle) -> io::Result<Self> {
        check_real(handle.as_handle())?;
        match file::type_of(handle.as_handle())? {
            FILE_TYPE_DISK => Self::always_ready(Reader::File(Arc::new(File::new(handle)?))),
            FILE_TYPE_PIPE => Ok(Self::filtered(Arc::new(Pipe::new(handle)?), Reader::Pipe)),
            FILE_TYPE_CHAR if is_console_input(handle.as_handle()) => {
                Ok(Self::filtered(Arc::new(Console { handle, is_cooked: false }), Reader::Console))
            }
            FILE_TYPE_CHAR if file::is_null_device(handle.as_handle()) => {
                Self::always_ready(Reader::Null)
            }
            _ => Err(readiness_unknown("it is not a console's input, a pipe, a file or NUL")),
        }
    }

    fn filtered<F: Filter + 'static>(filter: Arc<F>, reader: fn(Arc<F>) -> Reader) -> Self {
        Self { owned: OwnedObject::filtered(filter.clone()), reader: reader(filter) }
    }

    fn always_ready(reader: Reader) -> io::Result<Self> {
        Ok(Self { owned: Event::signaled()?.0, reader })
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.owned.object()
    }

    pub(crate) fn kind(&self) -> InputKind {
        match self.reader {
            Reader::Console(_) => InputKind::Terminal,
            Reader::Pipe(_) => InputKind::Pipe,
            Reader::File(_) => InputKind::File,
            Reader::Null => InputKind::Null,
        }
    }

    /// `buffer` is not empty.
    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.reader {
            Reader::Console(console) => console.try_read(buffer),
            Reader::Pipe(pipe) => pipe.try_read(buffer),
            Reader::File(file) => file.read(buffer, Medium::Disk),
            Reader::Null => Ok(0),
        }
    }
}
