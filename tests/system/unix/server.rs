//! `examples/server.rs`, with too few descriptors.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::*;

#[test]
fn it_serves_on_without_spinning_and_accepts_again() {
    alone(|| {
        let mut command = example("server");
        let limit = Some(32);
        command.args(["0", "999"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let lower =
            move || Ok(setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit })?);
        let mut server = unsafe { command.pre_exec(lower) }.stderr(Stdio::null()).spawn()?;
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let address = lines.next().unwrap()?.replace("listening on ", "");

        let clients: Vec<_> = (0..40).map(|_| TcpStream::connect(&address).unwrap()).collect();
        let before = os::cpu_time(&server);
        std::thread::sleep(ms(1500));
        let used = os::cpu_time(&server) - before;
        let is_served = |mut client: TcpStream| {
            let mut echo = [0];
            client.write_all(b"!").and_then(|()| client.read_exact(&mut echo)).is_ok()
                && &echo == b"!"
        };
        let lost = clients.into_iter().map(is_served).filter(|is_served| !is_served).count();
        // macOS drops the connection of each `accept` that fails for want of a descriptor.
        assert!(lost == 0 || cfg!(target_os = "macos") && lost < 20, "{lost} were lost");
        assert!(is_served(TcpStream::connect(&address)?));
        writeln!(server.stdin.as_ref().unwrap(), "quit")?;
        assert!(server.wait()?.success());
        assert!(used < ms(300), "it has spun");
        Ok(())
    });
}
