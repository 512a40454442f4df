//! Pipes, standard input and sockets, which are the same on both systems.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use waitany::{Input, Line, OutputPipe, Socket, Timeout};

use crate::cycle::{AWAITING, BLOCKING, SetWait, set_of, tokio_runtime};
use crate::os;
use crate::table::{compare, is_wanted, repeat};

const LINE: &str = "a line of text, about as long as one in a log\n";

pub fn sockets() -> io::Result<()> {
    [64, 1000].into_iter().try_for_each(ping_pong)
}

pub fn run() -> io::Result<()> {
    for (write, read) in [(8, 8), (8, 64), (64, 8), (64, 64)] {
        pipe_throughput(write, read)?;
    }
    pipe_lines("200,000 short lines from a pipe", LINE.repeat(200_000).into())?;
    pipe_lines("One line of 60 MB from a pipe", "x".repeat(60_000_000).into())?;
    lines_through_a_set()?;
    [64, 4].into_iter().try_for_each(output_throughput)?;
    stdin_lines("A line from a piped stdin, under tokio", 500, 1)?;
    stdin_lines("1,000 lines at once from a piped stdin, under tokio", 30, 1000)?;
    stdout_writes("64 KiB to a piped stdout, under tokio", 64, &[b'x'; 64 << 10], false)?;
    blocking_lines()?;
    stdout_writes(
        "Lines and one flush to a piped stdout, under tokio",
        2000,
        LINE.as_bytes(),
        false,
    )?;
    stdout_writes(
        "A line and its flush to a piped stdout, under tokio",
        500,
        LINE.as_bytes(),
        true,
    )?;
    new_stdout_for_each_line()
}

/// The clients' ends, and the server's.
fn connections(count: usize) -> io::Result<(Vec<TcpStream>, Vec<TcpStream>)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let connect = |_| Ok((TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0));
    (0..count).map(connect).collect()
}

/// Another thread sends a byte on a random connection, and awaits its echo.
fn pings(
    times: u32,
    clients: &[TcpStream],
    echo: impl FnMut() -> io::Result<()>,
) -> io::Result<Duration> {
    thread::scope(|scope| {
        scope.spawn(|| {
            os::run_only_when_idle();
            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..times {
                let mut client = &clients[random.usize(..clients.len())];
                client
                    .write_all(b"x")
                    .and_then(|()| client.read_exact(&mut [0]))
                    .expect("it is echoed");
            }
        });
        repeat(times, echo)
    })
}

fn ping_pong(count: usize) -> io::Result<()> {
    let title = format!("Socket ping-pong, {count} connected");
    if !is_wanted(&title) {
        return Ok(());
    }
    let mut poll = mio::Poll::new()?;
    let mut events = mio::Events::with_capacity(64);
    let (mio_clients, for_mio) = connections(count)?;
    let (clients, ours) = connections(count)?;
    let mut streams = Vec::new();
    for (key, stream) in for_mio.into_iter().enumerate() {
        stream.set_nonblocking(true)?;
        streams.push(mio::net::TcpStream::from_std(stream));
        poll.registry().register(&mut streams[key], mio::Token(key), mio::Interest::READABLE)?;
    }
    // mio is edge-triggered, so its docs have it read until that would block.
    let mut mio_echo = || loop {
        poll.poll(&mut events, None)?;
        let mut echoed = 0;
        for mut stream in events.iter().map(|event| &streams[event.token().0]) {
            let mut count = 0;
            let error = loop {
                match stream.read(&mut [0; 64]) {
                    Ok(more) => count += more,
                    Err(error) => break error,
                }
            };
            assert_eq!(error.kind(), ErrorKind::WouldBlock);
            echoed += stream.write(&b"x"[..count])?;
        }
        if echoed > 0 {
            return Ok(());
        }
    };
    let in_set = |streams: Vec<TcpStream>, wait: SetWait| {
        let sockets = streams.into_iter().map(Socket::new).collect::<io::Result<Vec<_>>>()?;
        let mut set = set_of(&sockets)?;
        io::Result::Ok(move || {
            let mut stream = sockets[wait(&mut set)?.expect("no timeout")].get_ref();
            assert_eq!(stream.read(&mut [0; 64])?, 1);
            stream.write_all(b"x")
        })
    };
    let (awaited_clients, awaited) = connections(count)?;
    let mut echo = in_set(ours, BLOCKING)?;
    let mut awaited_echo = in_set(awaited, AWAITING)?;
    compare(
        &title,
        500,
        &mut [
            ("mio", &mut |times| pings(times, &mio_clients, &mut mio_echo)),
            ("waitany set", &mut |times| pings(times, &clients, &mut echo)),
            ("waitany set, awaited", &mut |times| {
                pings(times, &awaited_clients, &mut awaited_echo)
            }),
        ],
    )
}

/// The sizes are in KiB.
fn pipe_throughput(write: usize, read: usize) -> io::Result<()> {
    fn transfer<R>(
        (mebibytes, write_size, read_size): (u32, usize, usize),
        open: fn(io::PipeReader) -> io::Result<R>,
        read: fn(&mut R, &mut [u8]) -> io::Result<usize>,
    ) -> io::Result<Duration> {
        let (reader, mut writer) = io::pipe()?;
        let bytes = vec![0; write_size << 10];
        let mut buffer = vec![0; read_size << 10];
        let mut reader = open(reader)?;
        let start = Instant::now();
        let writes = mebibytes as usize * 1024 / write_size;
        thread::spawn(move || (0..writes).try_for_each(|_| writer.write_all(&bytes)));
        while read(&mut reader, &mut buffer)? > 0 {}
        Ok(start.elapsed())
    }
    let wait_and_read = |input: &mut Input, buffer: &mut [u8]| {
        input.wait(None).and_then(|_| input.try_read(buffer))
    };
    let job = |mebibytes: u32| (mebibytes, write, read);
    compare(
        &format!("1 MiB from a pipe, {write} KiB writes, {read} KiB reads"),
        4,
        &mut [
            ("blocking read", &mut |size| transfer(job(size), Ok, Read::read)),
            ("waitany `wait`, `try_read`", &mut |size| {
                transfer(job(size), Input::new, wait_and_read)
            }),
            ("waitany `read`", &mut |size| transfer(job(size), Input::new, Read::read)),
        ],
    )
}

/// The writer makes writes of 64 KiB.
fn pipe_lines(title: &str, text: Arc<str>) -> io::Result<()> {
    let transfer = |read_all: &dyn Fn(io::PipeReader) -> io::Result<()>| -> io::Result<Duration> {
        let (reader, mut writer) = io::pipe()?;
        let text = Arc::clone(&text);
        let start = Instant::now();
        thread::spawn(move || {
            text.as_bytes().chunks(64 << 10).try_for_each(|it| writer.write_all(it))
        });
        read_all(reader).map(|()| start.elapsed())
    };
    let with_std =
        |reader| io::BufRead::lines(io::BufReader::new(reader)).try_for_each(|it| it.map(drop));
    let with_ours = |read_line: fn(&Input, Timeout) -> io::Result<Line>| {
        move |reader| {
            let input = Input::new(reader)?;
            while read_line(&input, Timeout::INFINITE)? != Line::End {}
            Ok(())
        }
    };
    compare(
        title,
        1,
        &mut [
            ("`BufReader::lines`", &mut |_| transfer(&with_std)),
            ("waitany `read_line`", &mut |_| transfer(&with_ours(Input::read_line))),
            ("waitany `read_line_lossy`", &mut |_| transfer(&with_ours(Input::read_line_lossy))),
        ],
    )
}

fn lines_through_a_set() -> io::Result<()> {
    let read = |times: u32, is_in_set: bool| -> io::Result<Duration> {
        let (reader, mut writer) = io::pipe()?;
        let text = LINE.repeat(times as usize);
        let input = Input::new(reader)?;
        let mut set = is_in_set.then(|| set_of(&[&input])).transpose()?;
        let start = Instant::now();
        thread::spawn(move || writer.write_all(text.as_bytes()));
        let timeout = if is_in_set { Timeout::ZERO } else { Timeout::INFINITE };
        while input.read_line(timeout)? != Line::End {
            set.as_mut().map(|set| set.wait(None)).transpose()?;
        }
        Ok(start.elapsed())
    };
    compare(
        "One of many lines from a pipe",
        5000,
        &mut [
            ("`read_line`", &mut |times| read(times, false)),
            ("a set's `wait`, `read_line`", &mut |times| read(times, true)),
        ],
    )
}

/// The size is in KiB. The reader makes blocking reads of 64 KiB.
fn output_throughput(size: usize) -> io::Result<()> {
    fn transfer<W>(
        (mebibytes, size): (u32, usize),
        open: fn(io::PipeWriter) -> io::Result<W>,
        write_all: fn(&mut W, &[u8]) -> io::Result<()>,
    ) -> io::Result<Duration> {
        let (mut reader, writer) = io::pipe()?;
        let bytes = vec![0; size << 10];
        let mut writer = open(writer)?;
        let mut buffer = vec![0; 64 << 10];
        let start = Instant::now();
        let reading = thread::spawn(move || while reader.read(&mut buffer).is_ok_and(|n| n > 0) {});
        (0..mebibytes as usize * 1024 / size).try_for_each(|_| write_all(&mut writer, &bytes))?;
        drop(writer);
        reading.join().expect("it does not panic");
        Ok(start.elapsed())
    }
    let in_set = |writer: io::PipeWriter| {
        let pipe = OutputPipe::new(writer)?;
        Ok((set_of(&[&pipe])?, pipe))
    };
    let job = |mebibytes: u32| (mebibytes, size);
    compare(
        &format!("1 MiB into a pipe, {size} KiB writes"),
        4,
        &mut [
            ("blocking `write_all`", &mut |count| transfer(job(count), Ok, Write::write_all)),
            ("waitany `Write`", &mut |count| {
                transfer(job(count), OutputPipe::new, Write::write_all)
            }),
            ("waitany set, `try_write`", &mut |count| {
                transfer(job(count), in_set, |(set, pipe), mut unsent| {
                    while !unsent.is_empty() && set.wait(None)?.is_some() {
                        unsent = &unsent[pipe.try_write(unsent)?..];
                    }
                    Ok(())
                })
            }),
        ],
    )
}

fn stdin_lines(title: &str, writes: u32, lines_per_write: usize) -> io::Result<()> {
    fn read_lines<R: AsyncRead + Unpin>(
        writes: u32,
        text: &str,
        open: fn() -> io::Result<R>,
    ) -> io::Result<Duration> {
        let (reader, mut writer) = io::pipe()?;
        let runtime = tokio_runtime()?;
        let (answer, answered) = mpsc::channel();
        let read_all = async {
            let mut lines = BufReader::new(open()?).lines();
            let start = Instant::now();
            for _ in 0..writes {
                answer.send(()).expect("the writer is there");
                for _ in text.lines() {
                    lines.next_line().await?;
                }
            }
            Ok(start.elapsed())
        };
        thread::scope(|scope| {
            scope.spawn(move || {
                os::run_only_when_idle();
                answered
                    .iter()
                    .take(writes as usize)
                    .try_for_each(|()| writer.write_all(text.as_bytes()))
            });
            os::with_stdin(reader, || runtime.block_on(read_all))
        })
    }
    let text = LINE.repeat(lines_per_write);
    compare(
        title,
        writes,
        &mut [
            ("`tokio::io::stdin`", &mut |times| {
                read_lines(times, &text, || Ok(tokio::io::stdin()))
            }),
            ("waitany `Input`", &mut |times| read_lines(times, &text, Input::stdin)),
        ],
    )
}

/// Runs `work` with standard output as a pipe, whose reader makes blocking reads of 64 KiB.
fn with_piped_stdout<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let (mut reader, writer) = io::pipe()?;
    let mut buffer = vec![0; 64 << 10];
    thread::spawn(move || while reader.read(&mut buffer).is_ok_and(|count| count > 0) {});
    os::with_stdout(writer, work)
}

fn blocking_lines() -> io::Result<()> {
    fn write(times: u32, mut stdout: impl Write) -> io::Result<Duration> {
        with_piped_stdout(|| repeat(times, || writeln!(stdout, "line {times} of a log")))
    }
    compare(
        "A blocking `writeln!` to a piped stdout",
        2000,
        &mut [
            ("`io::stdout`", &mut |times| write(times, io::stdout())),
            ("waitany `OutputPipe`", &mut |times| write(times, OutputPipe::stdout()?)),
        ],
    )
}

/// Each run ends with a flush.
fn stdout_writes(title: &str, writes: u32, bytes: &[u8], flushes_each: bool) -> io::Result<()> {
    fn write<W: AsyncWrite + Unpin>(
        (writes, bytes, flushes_each): (u32, &[u8], bool),
        open: fn() -> io::Result<W>,
    ) -> io::Result<Duration> {
        let runtime = tokio_runtime()?;
        let write_all = async {
            let mut stdout = open()?;
            // This starts the thread that writes.
            stdout.write_all(b"\n").await.and(stdout.flush().await)?;
            let start = Instant::now();
            for _ in 0..writes {
                stdout.write_all(bytes).await?;
                if flushes_each {
                    stdout.flush().await?;
                }
            }
            stdout.flush().await.map(|()| start.elapsed())
        };
        with_piped_stdout(|| runtime.block_on(write_all))
    }
    let job = |times: u32| (times, bytes, flushes_each);
    compare(
        title,
        writes,
        &mut [
            ("`tokio::io::stdout`", &mut |times| write(job(times), || Ok(tokio::io::stdout()))),
            ("waitany `OutputPipe`", &mut |times| write(job(times), OutputPipe::stdout)),
        ],
    )
}

fn new_stdout_for_each_line() -> io::Result<()> {
    fn write<W: AsyncWrite + Unpin>(
        lines: u32,
        open: fn() -> io::Result<W>,
    ) -> io::Result<Duration> {
        let runtime = tokio_runtime()?;
        let write_all = async {
            let start = Instant::now();
            for _ in 1..lines {
                open()?.write_all(LINE.as_bytes()).await?;
            }
            let mut last = open()?;
            last.write_all(LINE.as_bytes()).await?;
            last.flush().await?;
            Ok(start)
        };
        with_piped_stdout(|| {
            let start: io::Result<Instant> = runtime.block_on(write_all);
            // Only this waits for the writes of tokio's dropped handles.
            drop(runtime);
            Ok(start?.elapsed())
        })
    }
    compare(
        "A new stdout for each line, under tokio",
        500,
        &mut [
            ("`tokio::io::stdout`", &mut |times| write(times, || Ok(tokio::io::stdout()))),
            ("waitany `OutputPipe`", &mut |times| write(times, OutputPipe::stdout)),
        ],
    )
}
