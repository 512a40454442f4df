//! Consoles, pipes and files. None of their own handles says whether a read would block.

mod console;
mod pipe;
mod probe;
mod reader_thread;
mod small_read;

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::{Arc, Weak};

use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, FILE_TYPE_DISK, FILE_TYPE_PIPE};

use self::console::Console;
use self::pipe::Pipe;
use super::Event;
use crate::sys::error::readiness_unknown;
use crate::sys::sync::{Mutex, lock_if_alive};
use crate::sys::windows::kernel::classify::{Kind, is_console_input, is_same_object};
use crate::sys::windows::kernel::file::{self, File, Medium};
use crate::sys::windows::kernel::handle::check_real;
use crate::sys::windows::wait::object::{BorrowedObject, Filter, OwnedObject};
use crate::sys::{InputKind, Wakeups};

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
        /// All `Input`s for one stdin share these. With a `Pipe` each, a peek by one would block
        /// behind the other's pending probe.
        static KNOWN: Mutex<(Weak<Pipe>, Weak<Console>)> = Mutex::new((Weak::new(), Weak::new()));

        let stdin = io::stdin();
        // After a close, the value may have been reused for another object, such as an event of
        // ours.
        if !matches!(Kind::of(stdin.as_handle()), Ok(Kind::File)) {
            return Self::always_ready(Reader::Null);
        }
        let handle = stdin.as_handle().try_clone_to_owned()?;
        let (known_pipe, known_console) = &mut *lock_if_alive(&KNOWN)?;
        let is_stdin = |file: BorrowedHandle<'_>| is_same_object(file, handle.as_handle());
        if let Some(pipe) = known_pipe.upgrade().filter(|pipe| is_stdin(pipe.file())) {
            return Ok(Self::filtered(pipe, Reader::Pipe));
        }
        if let Some(console) = known_console.upgrade().filter(|it| is_stdin(it.as_handle())) {
            return Ok(Self::filtered(console, Reader::Console));
        }
        let input = Self::new(handle)?;
        match &input.reader {
            Reader::Pipe(pipe) => *known_pipe = Arc::downgrade(pipe),
            Reader::Console(console) => *known_console = Arc::downgrade(console),
            Reader::File(_) | Reader::Null => {}
        }
        Ok(input)
    }

    pub(crate) fn new(handle: OwnedHandle) -> io::Result<Self> {
        check_real(handle.as_handle())?;
        match file::type_of(handle.as_handle())? {
            FILE_TYPE_DISK => Self::always_ready(Reader::File(Arc::new(File::new(handle)?))),
            FILE_TYPE_PIPE => Ok(Self::filtered(Arc::new(Pipe::new(handle)?), Reader::Pipe)),
            FILE_TYPE_CHAR if is_console_input(handle.as_handle()) => {
                Ok(Self::filtered(Arc::new(Console::new(handle)), Reader::Console))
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
        Ok(Self { owned: Event::signaled()?.owned, reader })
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

    pub(crate) fn gives_lines(&self) -> bool {
        matches!(&self.reader, Reader::Console(console) if console.gives_lines())
    }

    pub(crate) fn discard_typed(&self) -> io::Result<()> {
        if let Reader::Console(console) = &self.reader { console.discard_typed() } else { Ok(()) }
    }

    pub(crate) fn hold(&self, is_held: bool, _: &mut Wakeups) {
        match &self.reader {
            Reader::Console(console) => console.hold(is_held),
            Reader::Pipe(pipe) => pipe.hold(is_held),
            Reader::File(_) | Reader::Null => {}
        }
    }

    pub(crate) fn try_read(&self, buffer: &mut [u8], _: &mut Wakeups) -> io::Result<usize> {
        match &self.reader {
            Reader::Console(console) => console.try_read(buffer),
            Reader::Pipe(pipe) => pipe.try_read(buffer),
            Reader::File(file) => file.read(buffer, Medium::Disk),
            Reader::Null => Ok(0),
        }
    }
}
