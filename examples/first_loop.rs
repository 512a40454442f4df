// Waits for a line, Ctrl-C and a timer together.

use std::time::Duration;
use waitany::{Input, Line, Signal, Signals, Timeout, Timer, Waitable, wait_for_handles};

fn main() -> std::io::Result<()> {
    let ctrl_c = Signals::new(&[Signal::Interrupt])?;
    let timer = Timer::every(Duration::from_secs(1))?;
    let stdin = Input::stdin()?;
    while ctrl_c.take().is_none() {
        // Sleeps until one of the three is ready. `None` means no timeout.
        wait_for_handles(&[ctrl_c.handle(), timer.handle(), stdin.handle()], None)?;
        if timer.tick()? > 0 {
            println!("tick");
        }
        match stdin.read_line(Timeout::ZERO)? {
            Line::Text(line) => println!("got {line}"),
            Line::TimedOut => {}
            Line::End => break,
        }
    }
    Ok(())
}
