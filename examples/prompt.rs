//! Asks a question with a countdown, and takes the default if no answer comes in time.
//!
//!     cargo run --example prompt [SECONDS]
//!
//! A Windows console answers at the first key. A Unix terminal waits for Enter.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use waitany::{Input, Signal, Signals, Timer, Waitable, wait_for_handles};

fn main() -> Result<(), Box<dyn Error>> {
    let seconds: u64 = std::env::args().nth(1).map_or(Ok(10), |text| {
        text.parse().map_err(|_| format!("'{text}' is not a number of seconds"))
    })?;
    println!("\n{}", ask("Continue?", seconds)?);
    Ok(())
}

fn ask(question: &str, mut seconds: u64) -> io::Result<&'static str> {
    const DEFAULT: &str = "yes (the default)";
    let (ctrl_c, keys) = (Signals::new(&[Signal::Interrupt, Signal::Quit])?, Input::stdin()?);
    let second = Timer::every(Duration::from_secs(1))?;

    while seconds > 0 {
        print!("\r{question} [Y/n] {seconds:2} s ");
        io::stdout().flush()?;

        // The timer is ahead of the keys, so that a flood of them cannot stop the countdown.
        wait_for_handles(&[ctrl_c.handle(), second.handle(), keys.handle()], None)?;
        if ctrl_c.take().is_some() {
            return Ok("interrupted");
        }
        seconds = seconds.saturating_sub(second.tick()?);

        let mut bytes = [0; 256];
        let count = match keys.try_read(&mut bytes) {
            Ok(0) => break,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            count => count?,
        };
        for byte in &bytes[..count] {
            match byte {
                b'y' | b'Y' => return Ok("yes"),
                b'n' | b'N' => return Ok("no"),
                b'\r' | b'\n' => return Ok(DEFAULT),
                _ => {}
            }
        }
    }
    Ok(DEFAULT)
}
