//! Runs commands side by side, from one `WaitSet`: prefixes their output lines, reports each
//! exit, kills those past a deadline, and stops them all on any shutdown signal. It does so even if
//! nobody reads its own output.
//!
//!     cargo run --example supervisor -- 10 cargo --version ";" rustc --version
//!
//! The first argument is the deadline in seconds, and ";" goes between commands.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use waitany::{Input, Line, OutputPipe, Process, Signal, Signals, Timeout, Timer};
use waitany::{WaitSet, Waitable, wait_for_handles};

/// How long output may go on after the last exit. A grandchild can keep a pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// How long our own reader may take, once the deadline has passed or a signal has come.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Shutdown,
    Deadline,
    LastWords,
    Exit { job: usize },
    Output { job: usize, stream: usize },
}

struct Job {
    child: Child,
    streams: [Input; 2],
}

struct Supervisor {
    set: WaitSet<Key>,
    jobs: Vec<Job>,
    signals: Signals,
    /// Once we are stopping, it marks the end of the grace period instead.
    deadline: Timer,
    is_stopping: bool,
    last_words: Option<(Timer, Instant)>,
    stdout: OutputPipe,
    /// What `stdout` has not accepted yet.
    unsent: Vec<u8>,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    const USAGE: &str = "usage: supervisor SECONDS COMMAND... [';' COMMAND...]...";
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (seconds, commands) = arguments.split_first().ok_or(USAGE)?;
    let limit = Duration::try_from_secs_f64(seconds.parse().map_err(|_| USAGE)?)?;

    let mut supervisor = Supervisor::new()?;
    for command in commands.split(|word| word == ";") {
        let (program, arguments) = command.split_first().ok_or(USAGE)?;
        let started = supervisor.start(Command::new(program).args(arguments));
        started.map_err(|error| format!("cannot run {program}: {error}"))?;
    }
    supervisor.deadline.set(limit)?;

    match supervisor.run() {
        Ok(true) => Ok(ExitCode::SUCCESS),
        Ok(false) => Ok(ExitCode::FAILURE),
        // Our reader has left, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::FAILURE),
        Err(error) => Err(error.into()),
    }
}

impl Supervisor {
    fn new() -> io::Result<Self> {
        let signals = Signals::shutdown()?;
        let deadline = Timer::after(Duration::MAX)?;
        let mut set = WaitSet::new()?;
        set.insert(Key::Shutdown, &signals)?;
        set.insert(Key::Deadline, &deadline)?;
        Ok(Self {
            set,
            jobs: Vec::new(),
            signals,
            deadline,
            is_stopping: false,
            last_words: None,
            stdout: OutputPipe::stdout()?,
            unsent: Vec::new(),
        })
    }

    fn start(&mut self, command: &mut Command) -> io::Result<()> {
        let job: usize = self.jobs.len();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child: Child = command.spawn()?;
        let stdout = Input::new(child.stdout.take().expect("it is piped"))?;
        let stderr = Input::new(child.stderr.take().expect("it is piped"))?;
        self.set.insert(Key::Output { job, stream: 0 }, &stdout)?;
        self.set.insert(Key::Output { job, stream: 1 }, &stderr)?;
        self.set.insert(Key::Exit { job }, &Process::from_child(&mut child)?)?;
        self.jobs.push(Job { child, streams: [stdout, stderr] });
        Ok(())
    }

    /// Returns whether every job succeeded, and all that we printed was written.
    fn run(&mut self) -> io::Result<bool> {
        let mut running: usize = self.jobs.len();
        let mut open_streams: usize = 2 * self.jobs.len();
        let mut all_succeeded: bool = true;
        while running + open_streams > 0 {
            let key: Key = self.next_key()?;
            match key {
                Key::Output { job, stream } => {
                    if !self.forward(job, stream)? {
                        self.set.remove(&key)?;
                        open_streams -= 1;
                    }
                }
                Key::Exit { job } => {
                    self.set.remove(&key)?;
                    all_succeeded &= self.report_exit(job)?;
                    running -= 1;
                    if running == 0 {
                        // Use a timer, since it gets its turn. A wait never times out while there
                        // is output.
                        let timer = Timer::after(LAST_WORDS)?;
                        self.set.insert(Key::LastWords, &timer)?;
                        self.last_words = Some((timer, Instant::now() + LAST_WORDS));
                    }
                }
                Key::Shutdown if running == 0 || self.is_stopping => {
                    self.signals.take();
                    self.stop("told to stop")?;
                    writeln!(self.unsent, "stopped without waiting for more output")?;
                    break;
                }
                Key::Shutdown => match self.signals.take() {
                    Some(Signal::Interrupt) => self.stop("interrupted")?,
                    _ => self.stop("told to stop")?,
                },
                Key::Deadline if !self.is_stopping => self.stop("past the deadline")?,
                Key::Deadline | Key::LastWords => break,
            }
        }
        Ok(self.finish_printing()? && all_succeeded && running == 0)
    }

    /// While our reader is behind, this leaves the jobs' output in their pipes. That slows the jobs
    /// down, and keeps our memory bounded.
    fn next_key(&mut self) -> io::Result<Key> {
        while !self.try_send()? {
            if let Some(key) = self.wait_for_reader()? {
                return Ok(key);
            }
        }
        Ok(self.set.wait(None)?.expect("there is no timeout"))
    }

    /// Returns false if `stdout` has no room. It takes a write whole, or not at all.
    fn try_send(&mut self) -> io::Result<bool> {
        match self.stdout.try_write(&self.unsent) {
            Ok(_) => self.unsent.clear(),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Returns `None` once all accepted output is written, unless a signal or the deadline comes.
    fn wait_for_reader(&mut self) -> io::Result<Option<Key>> {
        let start: Instant = Instant::now();
        let list = [self.stdout.handle(), self.signals.handle(), self.deadline.handle()];
        let first = wait_for_handles(&list, None)?.expect("there is no timeout");
        // Time spent waiting for our own reader must not count against the jobs' final output.
        if let Some((timer, due)) = &mut self.last_words {
            *due += start.elapsed();
            timer.set(*due)?;
        }
        Ok([None, Some(Key::Shutdown), Some(Key::Deadline)][first.index()])
    }

    /// Returns false if it had to leave output unwritten.
    fn finish_printing(&mut self) -> io::Result<bool> {
        while !(self.try_send()? && self.stdout.wait(Timeout::ZERO)?) {
            match self.wait_for_reader()? {
                None => {}
                Some(_) if !self.is_stopping => {
                    self.signals.take();
                    self.stop("told to stop")?;
                }
                Some(_) => {
                    self.stdout.set_exit_timeout(Timeout::ZERO);
                    return Ok(false);
                }
            }
        }
        // This does not block now. It reports a write that has failed.
        self.stdout.flush().map(|()| true)
    }

    /// Prints the next line, if it has come. Returns false at the end of the stream.
    fn forward(&mut self, job: usize, stream: usize) -> io::Result<bool> {
        match self.jobs[job].streams[stream].read_line_lossy(Timeout::ZERO) {
            Ok(Line::Text(line)) => writeln!(self.unsent, "[{job}] {line}")?,
            Ok(Line::TimedOut) => {}
            Ok(Line::End) => return Ok(false),
            // The line is too long. The next one follows.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::OutOfMemory) =>
            {
                writeln!(self.unsent, "[{job}] ({error})")?;
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Returns whether the job succeeded.
    fn report_exit(&mut self, job: usize) -> io::Result<bool> {
        let status = self.jobs[job].child.wait()?;
        // Ctrl-C reaches the children too, and an exit can come ahead of our own signal.
        let was_stopped: bool =
            !status.success() && (self.is_stopping || self.signals.wait(Timeout::ZERO)?);
        let note: &str = if was_stopped { ", on request" } else { "" };
        writeln!(self.unsent, "[{job}] ended, {status}{note}")?;
        Ok(status.success())
    }

    /// Kills the jobs, and starts the grace period.
    fn stop(&mut self, reason: &str) -> io::Result<()> {
        for (number, job) in self.jobs.iter_mut().enumerate() {
            if !self.is_stopping && job.child.try_wait()?.is_none() {
                writeln!(self.unsent, "[{number}] killed: {reason}")?;
                job.child.kill()?;
            }
        }
        self.is_stopping = true;
        // The grace period limits only the wait for our reader.
        self.set.remove(&Key::Deadline)?;
        self.deadline.set(GRACE)
    }
}

/// No child outlives the supervisor, even after an error.
impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
