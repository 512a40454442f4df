//! An `Input` beside plain reads of a twin descriptor, in each order of opening, writing, reading
//! and closing. The `Input`'s own descriptor is blocking, so a wrong read hangs the test.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};

use rustix::io::ioctl_fionbio;
use rustix::net::{SendFlags, Shutdown, send, shutdown, sockopt};
use waitany::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Makes the `Input`.
    Open,
    Write,
    Urgent,
    Read,
    Shutdown,
    Close,
}

/// The reading end and the writing end.
type Ends = Result<(OwnedFd, OwnedFd)>;

fn ends((reader, writer): (impl Into<OwnedFd>, impl Into<OwnedFd>)) -> Ends {
    Ok((reader.into(), writer.into()))
}

/// All that there is to read now, and what comes after it: the end, or an error.
fn outcome(mut read: impl FnMut(&mut [u8]) -> Result<usize>) -> (Vec<u8>, Option<ErrorKind>) {
    let mut all = Vec::new();
    let mut bytes = [0; 4096];
    loop {
        match read(&mut bytes) {
            Ok(0) => return (all, None),
            Ok(count) => all.extend(&bytes[..count]),
            // A terminal's way to say that it is at its end.
            Err(error) if error.raw_os_error() == Some(libc::EIO) => return (all, None),
            Err(error) => return (all, Some(error.kind())),
        }
    }
}

/// Also checks that the input is signaled exactly when a read has an answer.
fn read_input(input: &Input, bytes: &mut [u8]) -> Result<usize> {
    let signaled = EVERY_WAY.map(|wait| wait(input.handle(), ZERO).unwrap());
    let read = input.try_read(bytes);
    let has_answer = !read.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    assert_eq!(signaled, [has_answer; 4], "{read:?}");
    read
}

fn orders(steps: &[Step]) -> Vec<Vec<Step>> {
    if steps.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: usize| {
        let rest = orders(&[&steps[..first], &steps[first + 1..]].concat());
        rest.into_iter().map(move |rest| [&[steps[first]], &rest[..]].concat())
    };
    (0..steps.len()).flat_map(starting_with).collect()
}

fn agrees(make: fn() -> Ends, steps: &[Step]) -> Result {
    for order in orders(steps) {
        let (ours, our_writer) = make()?;
        let (plain, plain_writer) = make()?;
        ioctl_fionbio(&plain, true)?;
        let mut ours = Some(ours);
        let mut input = None;
        let mut plain = File::from(plain);
        let mut writers = vec![File::from(our_writer), File::from(plain_writer)];
        for &step in order.iter().chain(&[Step::Read; 2]) {
            for writer in &mut writers {
                // These fail after a shutdown, for both alike.
                match step {
                    Step::Write => drop(writer.write(b"data\n")),
                    Step::Urgent => _ = send(&writer, b"!", SendFlags::OOB),
                    Step::Shutdown => _ = shutdown(&writer, Shutdown::Write),
                    _ => {}
                }
            }
            match (step, &input) {
                (Step::Open, _) => input = ours.take().map(Input::new).transpose()?,
                (Step::Close, _) => writers.clear(),
                (Step::Read, Some(input)) => {
                    // Terminals and the loopback interface deliver in the background.
                    std::thread::sleep(ms(2));
                    let mut seen = Vec::new();
                    let mut expected = Vec::new();
                    eventually(&format!("they agree in {order:?}"), || {
                        let ours = outcome(|bytes| read_input(input, bytes));
                        let theirs = outcome(|bytes| plain.read(bytes));
                        seen.extend(ours.0);
                        expected.extend(theirs.0);
                        seen == expected && ours.1 == theirs.1
                    });
                }
                _ => {}
            }
        }
    }
    Ok(())
}

const BASIC: [Step; 4] = [Step::Open, Step::Write, Step::Read, Step::Close];

/// Opens for reading without waiting for a writer.
fn open_fifo(path: &std::path::Path) -> Result<File> {
    let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    ioctl_fionbio(&reader, false)?;
    Ok(reader)
}

// These run alone, because another test's child could hold a copy of a writing end for a moment.

#[test]
fn pipes_fifos_and_terminals() {
    alone(|| {
        agrees(|| ends(io::pipe()?), &BASIC)?;
        // On macOS a plain read reports a FIFO's end only once.
        if !cfg!(target_os = "macos") {
            agrees(|| os::with_fifo(|path| ends((open_fifo(path)?, File::create(path)?))), &BASIC)?;
        }
        agrees(|| ends(os::pty()?), &BASIC)?;
        agrees(|| os::pty().and_then(|(master, terminal)| ends((terminal, master))), &BASIC)
    });
}

#[test]
fn stream_sockets() {
    alone(|| {
        for extra in [Step::Urgent, Step::Shutdown] {
            let steps = [&BASIC[..], &[extra]].concat();
            agrees(|| ends(UnixStream::pair()?), &steps)?;
            agrees(|| ends(tcp_pair()?), &steps)?;
        }
        Ok(())
    });
}

#[test]
fn datagram_sockets() {
    alone(|| {
        agrees(|| ends(UnixDatagram::pair()?), &BASIC)?;
        let udp_pair = || {
            let near = UdpSocket::bind("127.0.0.1:0")?;
            let far = UdpSocket::bind("127.0.0.1:0")?;
            far.connect(near.local_addr()?)?;
            ends((near, far))
        };
        agrees(udp_pair, &BASIC)
    });
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_listener_gives_the_error_of_a_read() -> Result {
    let _watchdog = watchdog();
    agrees(|| ends((TcpListener::bind("127.0.0.1:0")?, File::open("/dev/null")?)), &BASIC)
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_fifo_that_was_opened_after_its_writer_had_gone_ends_after_its_data() {
    alone(|| {
        let opened_late = |path: &std::path::Path| {
            let _keeps_the_data = open_fifo(path)?;
            std::fs::write(path, "data")?;
            ends((open_fifo(path)?, File::open("/dev/null")?))
        };
        let input = Input::new(os::with_fifo(opened_late)?.0)?;
        assert_eq!(outcome(|bytes| read_input(&input, bytes)), (b"data".into(), None));
        Ok(())
    });
}

#[test]
fn a_socket_that_holds_only_an_urgent_byte_blocks_no_read_and_spins_no_wait() -> Result {
    let _watchdog = watchdog();
    // TCP calls such a socket readable only when its window is small.
    let listener = TcpListener::bind("127.0.0.1:0")?;
    sockopt::set_socket_recv_buffer_size(&listener, 1)?;
    for wait in EVERY_WAY.into_iter().map(Some).chain([None]) {
        let tcp = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
        for (far, near) in [ends(tcp)?, ends(UnixStream::pair()?)?] {
            let mut input = Input::new(near.try_clone()?)?;
            // Not every system has urgent bytes on Unix sockets.
            if send(&far, &[0; 1001], SendFlags::OOB).is_err() {
                continue;
            }
            input.read_exact(&mut [0; 1000])?;
            match wait {
                Some(wait) => assert!(!wait(input.handle(), ms(20).into())?),
                None => assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]),
            }
            assert_not_signaled(near.as_fd().into());
            send(&far, b"x", SendFlags::empty())?;
            assert_eq!((input.wait(None)?, input.try_read(&mut [0; 9])?), (true, 1));
        }
    }
    Ok(())
}
