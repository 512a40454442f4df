//! `examples/stdio_server.rs`, as a child.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use waitany::*;

use crate::support::*;

fn server() -> Command {
    let mut command = example("stdio_server");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Sends lines until the server, whose answers nobody reads, takes no more.
fn stall(server: &mut Child) -> Result<OutputPipe> {
    let mut input = OutputPipe::new(server.stdin.take().unwrap())?;
    input.write_all(b"\n")?;
    server.stdout.as_mut().unwrap().read_exact(&mut [0])?;
    let line = [&[b'x'; 9999][..], b"\n"].concat();
    while input.wait(ms(500))? {
        input.try_write(&line)?;
    }
    Ok(input)
}

#[test]
fn it_answers_each_line_at_once_and_all_of_them_before_it_ends() -> Result {
    let _watchdog = watchdog();
    let mut server = server().spawn()?;
    let mut input = server.stdin.take().unwrap();
    let output = server.stdout.take().unwrap();
    let mut answers = BufReader::new(output).lines().map(Result::unwrap);
    input.write_all(b"one\ntwo\nthr")?;
    assert_eq!(answers.by_ref().take(2).collect::<Vec<_>>(), ["ONE", "TWO"]);
    std::thread::spawn(move || input.write_all(&[&b"ee\n".repeat(2000)[..], b"end"].concat()));
    let rest: Vec<_> = answers.collect();
    assert_eq!((&*rest[0], rest.len(), &*rest[2000]), ("THREE", 2001, "END"));
    assert!(server.wait()?.success());
    Ok(())
}

#[test]
fn it_ends_with_the_process_that_it_watches_although_its_output_is_unread() -> Result {
    let _watchdog = watchdog();
    let mut parent = child(&["sleep"]).spawn()?;
    if let Err(error) = Process::open(std::process::id()) {
        parent.kill()?;
        panic!("{error}; the server needs `pidfd_open` too, which gVisor lacks");
    }
    let mut server = server().arg(parent.id().to_string()).spawn()?;
    let _input = stall(&mut server)?;
    assert!(server.try_wait()?.is_none());
    parent.kill().and_then(|()| parent.wait())?;
    assert!(server.wait()?.success());
    Ok(())
}

#[test]
fn it_ends_at_a_request_to_stop_although_its_output_is_unread() {
    alone_with(os::private_console, || {
        let mut server = os::spawn_interruptible(&mut server());
        let _input = stall(&mut server)?;
        os::send(&server, Signal::Terminate);
        assert!(server.wait()?.success());
        Ok(())
    });
}
