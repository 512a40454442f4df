//! Runs commands side by side, from one `WaitSet`: prefixes their output lines, reports each
//! exit, kills those past a deadline, and stops them all on any shutdown signal.
//!
//!     cargo run --example supervisor -- 10 cargo --version ";" rustc --version
//!
//! The first argument is the deadline in seconds, and ";" goes between commands.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::process::{Child, Command, ExitCode, Stdio};
use std::string::FromUtf8Error;
use std::time::Duration;

use waitany::{Input, Line, Process, Signal, Signals, Timeout, Timer, WaitSet};

/// How long output may go on after the last exit. A grandchild can keep a pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);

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

fn main() -> Result<ExitCode, Box<dyn Error>> {
    const USAGE: &str = "usage: supervisor SECONDS COMMAND... [';' COMMAND...]...";
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (seconds, commands) = arguments.split_first().ok_or(USAGE)?;
    let limit = Duration::try_from_secs_f64(seconds.parse().map_err(|_| USAGE)?)?;

    let mut set = WaitSet::new()?;
    let signals = Signals::shutdown()?;
    set.insert(Key::Shutdown, &signals)?;
    let mut jobs: Vec<Job> = Vec::new();
    for command in commands.split(|word| word == ";") {
        let (program, arguments) = command.split_first().ok_or(USAGE)?;
        let job = Job::start(jobs.len(), Command::new(program).args(arguments), &mut set);
        jobs.push(job.map_err(|error| format!("cannot run {program}: {error}"))?);
    }
    set.insert(Key::Deadline, &Timer::after(limit)?)?;

    let all_succeeded = supervise(&mut set, &mut jobs, &signals)?;
    Ok(if all_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(set: &mut WaitSet<Key>, jobs: &mut [Job], signals: &Signals) -> io::Result<bool> {
    let (mut running, mut open_streams, mut all_succeeded) = (jobs.len(), 2 * jobs.len(), true);
    let mut is_stopping = false;
    while running + open_streams > 0 {
        let Some(key) = set.wait(None)? else { break };
        match key {
            Key::Output { job, stream } => {
                if forward(job, &jobs[job].streams[stream])? {
                    continue;
                }
                open_streams -= 1;
            }
            Key::Exit { job } => {
                let status = jobs[job].child.wait()?;
                // Ctrl-C reaches the children too, and an exit can come ahead of our own signal.
                let was_stopped =
                    !status.success() && (is_stopping || signals.wait(Timeout::ZERO)?);
                println!(
                    "[{job}] ended, {status}{}",
                    if was_stopped { ", on request" } else { "" }
                );
                all_succeeded &= status.success();
                running -= 1;
                if running == 0 {
                    // A timer gets its turn. A timeout would not come while there is output.
                    set.insert(Key::LastWords, &Timer::after(LAST_WORDS)?)?;
                }
            }
            Key::Shutdown if running == 0 => {
                println!("stopped without waiting for more output");
                break;
            }
            // It stays in the set, for a second signal.
            Key::Shutdown => {
                is_stopping = true;
                let is_interrupt = signals.take() == Some(Signal::Interrupt);
                kill_all(jobs, if is_interrupt { "interrupted" } else { "told to stop" })?;
                continue;
            }
            Key::Deadline if running > 0 => kill_all(jobs, "past the deadline")?,
            Key::Deadline | Key::LastWords => break,
        }
        set.remove(&key)?;
    }
    Ok(all_succeeded)
}

fn kill_all(jobs: &mut [Job], reason: &str) -> io::Result<()> {
    for (number, job) in jobs.iter_mut().enumerate() {
        if job.child.try_wait()?.is_none() {
            println!("[{number}] killed: {reason}");
            job.child.kill()?;
        }
    }
    Ok(())
}

impl Job {
    fn start(job: usize, command: &mut Command, set: &mut WaitSet<Key>) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let stdout = Input::new(child.stdout.take().expect("it is piped"))?;
        let stderr = Input::new(child.stderr.take().expect("it is piped"))?;
        set.insert(Key::Output { job, stream: 0 }, &stdout)?;
        set.insert(Key::Output { job, stream: 1 }, &stderr)?;
        set.insert(Key::Exit { job }, &Process::from_child(&mut child)?)?;
        Ok(Self { child, streams: [stdout, stderr] })
    }
}

/// No child outlives the supervisor, even after an error.
impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

/// Prints the next line, if it has come. False at the end of the stream.
fn forward(job: usize, stream: &Input) -> io::Result<bool> {
    match stream.read_line(Timeout::ZERO) {
        Ok(Line::Text(line)) => println!("[{job}] {line}"),
        Ok(Line::TimedOut) => {}
        Ok(Line::End) => return Ok(false),
        Err(error) => match error.downcast::<FromUtf8Error>() {
            Ok(line) => println!("[{job}] {}", String::from_utf8_lossy(line.as_bytes())),
            Err(error) if error.kind() == ErrorKind::InvalidData => println!("[{job}] ({error})"),
            Err(error) => return Err(error),
        },
    }
    Ok(true)
}
