//! `examples/server.rs`, run as a user would.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use waitany::Signal;

use crate::support::*;

struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Server {
    fn start(seconds: &str) -> Self {
        let mut command = example("server");
        command.args(["0", seconds]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = os::spawn_interruptible(command.stderr(Stdio::null()));
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let address = lines.next().unwrap().unwrap().replace("listening on ", "");
        Self { child, lines, address }
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }

    fn ask(&mut self, command: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.line()
    }

    fn echoing_client(&self) -> Result<TcpStream> {
        let mut client = TcpStream::connect(&self.address)?;
        let mut echo = [0; 5];
        client.write_all(b"hello")?;
        client.read_exact(&mut echo)?;
        assert_eq!(&echo, b"hello");
        Ok(client)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn a_client_that_does_not_read_is_held_back_and_stalls_no_other() {
    alone_with(os::private_console, || {
        let mut server = Server::start("999");
        let mut greedy = server.echoing_client()?;
        greedy.set_nonblocking(true)?;
        let mut sent = 0;
        eventually("the server has stopped reading", || {
            sent += fill(&greedy);
            server.ask("status").starts_with("1 clients, 1 stalled")
        });
        drop(server.echoing_client()?);

        greedy.set_nonblocking(false)?;
        greedy.read_exact(&mut vec![0; sent])?;
        let at_rest = format!("1 clients, 0 stalled, {} bytes echoed", sent + 10);
        eventually("all is echoed", || server.ask("status") == at_rest);
        assert!(server.ask("dance").starts_with("unknown command 'dance'"));
        assert_eq!(server.ask("quit"), "closing 1 clients");
        assert!(server.child.wait()?.success() && greedy.read(&mut [0])? == 0);
        Ok(())
    });
}

#[test]
fn it_prints_its_status_outlives_its_stdin_and_stops_cleanly_on_a_signal() {
    alone_with(os::private_console, || {
        for signal in [Signal::Interrupt, Signal::Terminate, Signal::Hangup] {
            let mut server = Server::start("0.02");
            drop(server.child.stdin.take());
            let _client = server.echoing_client()?;
            while server.line() != "1 clients, 0 stalled, 5 bytes echoed" {}
            os::send(&server.child, signal);
            while server.line() != "closing 1 clients" {}
            assert!(server.child.wait()?.success());
        }
        Ok(())
    });
}
