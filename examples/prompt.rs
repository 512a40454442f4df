//! Asks a question with a countdown, and takes the default if no answer comes in time.
//!
//!     cargo run --example prompt [SECONDS]

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use waitany::{Input, Line, Signal, Signals, Timeout, Timer, Waitable, wait_for_handles};

fn main() -> Result<(), Box<dyn Error>> {
    let seconds: u64 = std::env::args().nth(1).map_or(Ok(10), |text| {
        text.parse().map_err(|_| format!("'{text}' is not a number of seconds"))
    })?;
    println!("\n{}", ask("Continue?", seconds)?);
    Ok(())
}

fn ask(question: &str, mut seconds: u64) -> io::Result<&'static str> {
    const DEFAULT: &str = "yes (the default)";
    let (ctrl_c, stdin) = (Signals::new(&[Signal::Interrupt, Signal::Quit])?, Input::stdin()?);
    let second = Timer::every(Duration::from_secs(1))?;

    while seconds > 0 {
        print!("\r{question} [Y/n] {seconds:2} s ");
        io::stdout().flush()?;

        // The timer is ahead of the input, so that a flood of that cannot stop the countdown.
        wait_for_handles(&[ctrl_c.handle(), second.handle(), stdin.handle()], None)?;
        if ctrl_c.take().is_some() {
            return Ok("interrupted");
        }
        seconds = seconds.saturating_sub(second.tick()?);

        match stdin.read_line(Timeout::ZERO)? {
            Line::Text(answer) if answer.trim().starts_with(['y', 'Y']) => return Ok("yes"),
            Line::Text(answer) if answer.trim().starts_with(['n', 'N']) => return Ok("no"),
            Line::Text(answer) if answer.trim().is_empty() => break,
            Line::End => break,
            Line::Text(_) | Line::TimedOut => {}
        }
    }
    Ok(DEFAULT)
}
