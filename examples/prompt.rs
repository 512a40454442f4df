//! Asks a question with a countdown, and takes the default if no answer comes in time.
//!
//!     cargo run --example prompt [SECONDS]

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use waitany::{Input, InputKind, Line, Signal, Signals, Timeout, Timer};
use waitany::{Waitable, wait_for_handles};

fn main() -> Result<(), Box<dyn Error>> {
    let seconds: u64 = std::env::args().nth(1).map_or(Ok(10), |text| {
        text.parse().map_err(|_| format!("'{text}' is not a number of seconds"))
    })?;
    println!("\n{}", ask("Continue?", seconds)?);
    Ok(())
}

fn ask(question: &str, mut seconds: u64) -> io::Result<&'static str> {
    let ctrl_c = Signals::new(&[Signal::Interrupt, Signal::Quit])?;
    let stdin = Input::stdin()?;
    let second = Timer::every(Duration::from_secs(1))?;

    let mut must_ask: bool = true;
    while seconds > 0 {
        if must_ask {
            print!("\r{question} [Y/n] {seconds:2} s ");
            io::stdout().flush()?;
        }

        // The timer is ahead of the input, so that a flood of input cannot stop the countdown.
        wait_for_handles(&[ctrl_c.handle(), second.handle(), stdin.handle()], None)?;
        if ctrl_c.take().is_some() {
            return Ok("interrupted");
        }
        seconds = seconds.saturating_sub(second.tick()?);

        must_ask = match stdin.read_line(Timeout::ZERO)? {
            Line::Text(answer) if answer.trim().starts_with(['y', 'Y']) => return Ok("yes"),
            Line::Text(answer) if answer.trim().starts_with(['n', 'N']) => return Ok("no"),
            Line::Text(answer) if answer.trim().is_empty() => break,
            Line::End => break,
            Line::Text(_) => true,
            // On a terminal, asking again would move the cursor back over what has been typed.
            Line::TimedOut => stdin.kind() != InputKind::Terminal,
        };
    }
    // Half an answer must not count for the next question, or reach the shell.
    if seconds == 0 {
        stdin.discard_typed()?;
    }
    Ok("yes (the default)")
}
