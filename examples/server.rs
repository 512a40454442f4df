//! An echo server for loopback clients, from one `WaitSet` on one thread. It prints a status line
//! now and then, takes the commands "status" and "quit" from standard input, and stops cleanly on
//! any shutdown signal.
//!
//!     cargo run --example server [PORT [SECONDS BETWEEN STATUS LINES]]

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use waitany::{Input, Line, Signals, Socket, Timeout, Timer, WaitSet, Waitable};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Shutdown,
    Status,
    Commands,
    Listener,
    Client(u64),
}

struct Server {
    set: WaitSet<Key>,
    listener: Socket<TcpListener>,
    clients: HashMap<u64, Client>,
    accepted: u64,
    echoed: usize,
}

struct Client {
    socket: Socket<TcpStream>,
    /// While there is any, the client is not read. That is the back-pressure.
    unsent: Vec<u8>,
}

fn main() -> Result<(), Box<dyn Error>> {
    const USAGE: &str = "usage: server [PORT [SECONDS]]";
    let argument = |number: usize| std::env::args().nth(number);
    let port: u16 = argument(1).map_or(Ok(0), |text| text.parse()).map_err(|_| USAGE)?;
    let seconds: f64 = argument(2).map_or(Ok(10.0), |text| text.parse()).map_err(|_| USAGE)?;

    let listener = Socket::new(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)?;
    let status = Timer::every(Duration::try_from_secs_f64(seconds)?)?;
    let stdin = Input::stdin()?;
    let mut set = WaitSet::new()?;
    set.insert(Key::Shutdown, &Signals::shutdown()?)?;
    set.insert(Key::Status, &status)?;
    set.insert(Key::Commands, &stdin)?;
    set.insert(Key::Listener, &listener)?;
    println!("listening on {}", listener.get_ref().local_addr()?);

    let mut server = Server { set, listener, clients: HashMap::new(), accepted: 0, echoed: 0 };
    while let Some(key) = server.set.wait(None)? {
        match key {
            Key::Shutdown => break,
            Key::Commands if server.obey(&stdin)? => break,
            Key::Commands => {}
            Key::Status => {
                status.tick()?;
                server.print_status();
                server.listen_again()?;
            }
            Key::Listener => server.accept()?,
            Key::Client(id) => server.serve(id)?,
        }
    }
    println!("closing {} clients", server.clients.len());
    Ok(())
}

impl Server {
    fn print_status(&self) {
        let stalled = self.clients.values().filter(|client| !client.unsent.is_empty()).count();
        println!("{} clients, {stalled} stalled, {} bytes echoed", self.clients.len(), self.echoed);
    }

    /// Returns true after "quit".
    fn obey(&mut self, stdin: &Input) -> io::Result<bool> {
        match stdin.read_line(Timeout::ZERO) {
            Ok(Line::Text(command)) => match command.trim() {
                "" => {}
                "quit" => return Ok(true),
                "status" => self.print_status(),
                other => println!("unknown command '{other}': try status or quit"),
            },
            Ok(Line::TimedOut) => {}
            // The end of an input stays signaled.
            Ok(Line::End) => _ = self.set.remove(&Key::Commands)?,
            Err(error) if error.kind() == ErrorKind::InvalidData => println!("no command: {error}"),
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    fn accept(&mut self) -> io::Result<()> {
        match self.add_client() {
            // The client has given up already.
            Err(error) if error.kind() == ErrorKind::WouldBlock || is_gone(&error) => {}
            // We are out of descriptors, say. The listener stays signaled, so stop waiting for it
            // until a client leaves, or the next status line.
            Err(error) => {
                eprintln!("not accepting for now: {error}");
                self.set.remove(&Key::Listener)?;
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn add_client(&mut self) -> io::Result<()> {
        let socket = Socket::new(self.listener.get_ref().accept()?.0)?;
        self.accepted += 1;
        self.set.insert(Key::Client(self.accepted), &socket)?;
        self.clients.insert(self.accepted, Client { socket, unsent: Vec::new() });
        Ok(())
    }

    fn listen_again(&mut self) -> io::Result<()> {
        if !self.set.contains(&Key::Listener) {
            self.set.insert(Key::Listener, &self.listener)?;
        }
        Ok(())
    }

    fn serve(&mut self, id: u64) -> io::Result<()> {
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        let was_stalled = !client.unsent.is_empty();
        let Ok(Some(count)) = client.echo() else {
            // The socket closes once it is removed from both the set and the map.
            self.clients.remove(&id);
            self.set.remove(&Key::Client(id))?;
            return self.listen_again();
        };
        self.echoed += count;
        if client.unsent.is_empty() == was_stalled {
            let next = if was_stalled { client.socket.handle() } else { client.socket.writable() };
            self.set.remove(&Key::Client(id))?;
            self.set.insert(Key::Client(id), &next)?;
        }
        Ok(())
    }
}

impl Client {
    /// How many bytes went back, or `None` at the end of the client's data.
    fn echo(&mut self) -> io::Result<Option<usize>> {
        let mut stream = self.socket.get_ref();
        if self.unsent.is_empty() {
            let mut bytes = [0; 16 * 1024];
            match unless_it_would_block(stream.read(&mut bytes))? {
                None => return Ok(Some(0)),
                Some(0) => return Ok(None),
                Some(count) => self.unsent.extend(&bytes[..count]),
            }
        }
        let sent = unless_it_would_block(stream.write(&self.unsent))?.unwrap_or(0);
        self.unsent.drain(..sent);
        Ok(Some(sent))
    }
}

fn unless_it_would_block<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}
