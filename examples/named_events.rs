//! Serves 200 named events from one tokio task, until `PREFIX-stop` is set. Windows only.
//!
//!     cargo run --example named_events -- demo            # the server
//!     cargo run --example named_events -- demo 7 150 stop # sets demo-7, demo-150 and demo-stop

#[cfg(windows)]
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    use waitany::win32::{ResetMode, create_named_event, create_named_mutex, open_named_event};
    use waitany::{Timeout, WaitSet};

    let mut arguments = std::env::args().skip(1);
    let prefix = arguments.next().unwrap_or_else(|| "demo".to_owned());
    if arguments.len() > 0 {
        return arguments.try_for_each(|key| open_named_event(format!("{prefix}-{key}"))?.set());
    }

    // An event's name outlives its server while any client has it open. A mutex's owner does not.
    let instance = create_named_mutex(format!("{prefix}-server"))?.into_inner();
    let Some(_running) = instance.lock(Timeout::ZERO)? else {
        return Err(std::io::Error::other(format!("another server has {prefix}")));
    };
    let mut set = WaitSet::new()?;
    for key in (0..200).map(|number| number.to_string()).chain(["stop".to_owned()]) {
        let event = create_named_event(format!("{prefix}-{key}"), ResetMode::Auto)?.into_inner();
        set.insert(key, &event)?;
    }
    println!("serving {prefix}-0 to {prefix}-199");

    while let Some(key) = set.wait_async(None).await?.filter(|key| key != "stop") {
        println!("{prefix}-{key} was set");
    }
    Ok(())
}

#[cfg(not(windows))]
fn main() -> Result<(), &'static str> {
    Err("only Windows has named events")
}
