//! Runs only once: a second start wakes the first and exits. Windows only.
//!
//!     cargo run --example single_instance [NAME]

#[cfg(windows)]
fn main() -> std::io::Result<()> {
    use waitany::win32::{ResetMode, create_named_event, create_named_mutex};
    use waitany::{Signals, Timeout, Waitable, wait_for_handles};

    let name = std::env::args().nth(1).unwrap_or_else(|| "waitany-demo".to_owned());
    // Made before the lock is taken, so that a second start never sets an event that nobody has.
    let wake = create_named_event(format!("{name}-wake"), ResetMode::Auto)?.into_inner();
    let instance = create_named_mutex(format!("{name}-instance"))?.into_inner();

    // Windows releases the mutex of a process that is killed, so no stale lock is ever left.
    let Some(_running) = instance.lock(Timeout::ZERO)? else {
        println!("already running; waking that one");
        return wake.set();
    };
    let shutdown = Signals::shutdown()?;
    println!("running");
    while wait_for_handles(&[shutdown.handle(), wake.handle()], None)?
        .is_some_and(|first| first.is(&wake))
    {
        println!("woken by another start");
    }
    Ok(())
}

#[cfg(not(windows))]
fn main() -> Result<(), &'static str> {
    Err("only Windows has named mutexes")
}
