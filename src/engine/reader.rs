//! Reading an input. Bytes that `read_line` has buffered come first, and waits have to see them
//! too.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::lines::{Decode, Line, Lines};
use crate::sys::sync::{LazyLock, Mutex, lock_if_alive};
use crate::sys::{self, BorrowedObject, Deadline, InputKind, Latch, Wakeups};

/// This much of standard input is read a byte at a time. A prompt's answers fit, and whoever reads
/// next gets those that follow.
const READ_EXACTLY: usize = 4096;

/// One check for a line stops after this many bytes, so that endless input cannot block it. A short
/// read counts as `LEAST_PER_READ`.
const MOST_PER_CHECK: usize = 1 << 20;
const LEAST_PER_READ: usize = 128;

#[derive(Clone)]
pub(crate) struct Reader {
    input: sys::Input,
    /// Its lock also keeps one thread from taking the data between another's poll and its read.
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    lines: Lines,
    /// What the back end was last told.
    is_signaled: bool,
    /// Raised while half a line is buffered. It is made when a read first has to sleep.
    half_line: Option<Latch>,
    has_half_line: bool,
    /// What is left of `READ_EXACTLY`.
    exact_bytes: usize,
}

impl Reader {
    pub(crate) fn new(source: sys::Owned) -> io::Result<Self> {
        Ok(Self { input: sys::Input::new(source)?, state: Arc::default() })
    }

    pub(crate) fn stdin() -> io::Result<Self> {
        static STATE: LazyLock<Arc<Mutex<State>>> = LazyLock::new(|| {
            Arc::new(Mutex::new(State { exact_bytes: READ_EXACTLY, ..State::default() }))
        });
        let reader = Self { input: sys::Input::stdin()?, state: Arc::clone(&STATE) };
        reader.with_state(|state, wakeups| {
            reader.input.hold(state.is_signaled, wakeups);
            Ok(())
        })?;
        Ok(reader)
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        self.input.object()
    }

    pub(crate) fn kind(&self) -> InputKind {
        self.input.kind()
    }

    /// `buffer` is not empty.
    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_state(|state, wakeups| {
            let count = state.lines.read(buffer, |buffer| self.input.try_read(buffer, wakeups));
            self.signal(state, !state.lines.is_empty(), wakeups);
            count
        })
    }

    /// What a read has to wait for besides the input. Half a line signals no other wait, but a read
    /// can return it.
    pub(crate) fn half_line(&self) -> io::Result<Latch> {
        self.with_state(|state, wakeups| {
            if let Some(latch) = &state.half_line {
                return Ok(latch.clone());
            }
            let latch = Latch::new()?;
            if state.has_half_line {
                latch.raise(wakeups);
            }
            Ok(state.half_line.insert(latch).clone())
        })
    }

    pub(crate) fn read_line(&self, deadline: Deadline, decode: impl Decode) -> io::Result<Line> {
        loop {
            let is_final_check: bool = deadline.has_passed();
            let line: Line = self.with_state(|state, wakeups| {
                let line = self.check_for_line(state, decode, wakeups);
                let has_timed_out: bool = matches!(line, Ok(Line::TimedOut));
                self.signal(state, !has_timed_out && !state.lines.is_empty(), wakeups);
                line
            })?;
            if is_final_check || line != Line::TimedOut {
                return Ok(line);
            }
            sys::wait(&[self.object()], deadline)?;
        }
    }

    pub(crate) fn discard_typed(&self) -> io::Result<()> {
        if self.kind() != InputKind::Terminal {
            return Ok(());
        }
        self.with_state(|state, wakeups| {
            state.lines.clear();
            self.signal(state, false, wakeups);
            self.input.discard_typed()
        })
    }

    fn check_for_line(
        &self,
        state: &mut State,
        decode: impl Decode,
        wakeups: &mut Wakeups,
    ) -> io::Result<Line> {
        let mut cost: usize = 0;
        loop {
            if let Some(line) = state.lines.next(decode)? {
                return Ok(line);
            }
            if cost >= MOST_PER_CHECK {
                return Ok(Line::TimedOut);
            }
            let is_exact: bool = state.exact_bytes > 0 && !self.input.gives_lines();
            let most: usize = if is_exact { 1 } else { usize::MAX };
            let count = match state.lines.fill(most, |room| self.input.try_read(room, wakeups)) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Line::TimedOut),
                count => count?,
            };
            state.exact_bytes = state.exact_bytes.saturating_sub(count);
            cost += count.max(LEAST_PER_READ);
        }
    }

    fn signal(&self, state: &mut State, is_signaled: bool, wakeups: &mut Wakeups) {
        if std::mem::replace(&mut state.is_signaled, is_signaled) != is_signaled {
            self.input.hold(is_signaled, wakeups);
        }
        let has_half_line: bool = !is_signaled && !state.lines.is_empty();
        if std::mem::replace(&mut state.has_half_line, has_half_line) != has_half_line {
            match &state.half_line {
                Some(latch) if has_half_line => latch.raise(wakeups),
                Some(latch) => latch.clear(),
                None => {}
            }
        }
    }

    fn with_state<T>(
        &self,
        act: impl FnOnce(&mut State, &mut Wakeups) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut wakeups = Wakeups::default();
        let result = act(&mut *lock_if_alive(&self.state)?, &mut wakeups);
        wakeups.run();
        result
    }
}
