//! Feeds a file to a command while it collects both of the command's outputs, from one `WaitSet`.
//! A deadline or Ctrl-C kills the command. What was collected is printed either way.
//!
//!     cargo run --example communicate -- 10 README.md sort
//!
//! The first argument is the deadline in seconds.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use waitany::{Input, OutputPipe, Process, Signals, Timeout, Timer, WaitSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Interrupt,
    Deadline,
    Exit,
    Stdin,
    Output(usize),
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    const USAGE: &str = "usage: communicate SECONDS FILE COMMAND...";
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [seconds, file, program, arguments @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let limit = Duration::try_from_secs_f64(seconds.parse().map_err(|_| USAGE)?)?;
    let text = std::fs::read(file).map_err(|error| format!("cannot read {file}: {error}"))?;

    let mut set = WaitSet::new()?;
    set.insert(Key::Interrupt, &Signals::shutdown()?)?;
    set.insert(Key::Deadline, &Timer::after(limit)?)?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;

    let mut collected = [Vec::new(), Vec::new()];
    let outcome = communicate(&mut set, &mut child, &text, &mut collected);
    child.kill()?; // This does nothing if it has exited.
    let status = child.wait()?;
    io::stdout().write_all(&collected[0])?;
    io::stderr().write_all(&collected[1])?;
    outcome?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn communicate(
    set: &mut WaitSet<Key>,
    child: &mut Child,
    mut unsent: &[u8],
    collected: &mut [Vec<u8>; 2],
) -> Result<(), Box<dyn Error>> {
    let stdin = OutputPipe::new(child.stdin.take().expect("it is piped"))?;
    // Input that is still unread at our exit is of no use, and a grandchild may hold the pipe open.
    stdin.set_exit_timeout(Timeout::ZERO);
    let stdout = Input::new(child.stdout.take().expect("it is piped"))?;
    let stderr = Input::new(child.stderr.take().expect("it is piped"))?;
    set.insert(Key::Stdin, &stdin)?;
    set.insert(Key::Output(0), &stdout)?;
    set.insert(Key::Output(1), &stderr)?;
    set.insert(Key::Exit, &Process::from_child(child)?)?;

    let mut stdin = Some(stdin);
    let outputs = [stdout, stderr];
    let mut bytes = vec![0; 64 * 1024];
    while [Key::Exit, Key::Output(0), Key::Output(1)].iter().any(|key| set.contains(key)) {
        let Some(key) = set.wait(None)? else { break };
        let is_done = match key {
            Key::Interrupt => return Err("interrupted".into()),
            Key::Deadline => return Err("past the deadline".into()),
            Key::Exit => true,
            Key::Stdin => {
                match stdin.as_ref().expect("it is in the set").try_write(unsent) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    // The command does not want the rest.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => unsent = &[],
                    count => unsent = &unsent[count?..],
                }
                // The pipe closes once the set has released it too.
                stdin.take_if(|_| unsent.is_empty()).is_some()
            }
            Key::Output(stream) => match outputs[stream].try_read(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => false,
                Ok(0) => true,
                count => {
                    collected[stream].extend(&bytes[..count?]);
                    false
                }
            },
        };
        if is_done {
            set.remove(&key)?;
        }
    }
    Ok(())
}
