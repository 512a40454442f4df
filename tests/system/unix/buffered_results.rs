//! A source that holds an answer is signaled, although its descriptor is not ready.

use std::fs::File;
use std::io::ErrorKind;
use std::net::UdpSocket;
use std::os::unix::fs::OpenOptionsExt;

use waitany::*;

use crate::support::*;

/// Checks new waits of every sort, and a set that listed it before `keep` ran.
pub fn assert_signaled_after(source: Handle<'_>, keep: impl FnOnce() -> Result) -> Result {
    let idle = Event::new()?;
    let mut set = set_of(&[idle.handle(), source]);
    set.wait(ms(1))?;
    keep()?;
    assert_signaled(source);
    assert!(super::descriptors::WAYS.iter().all(|wait| wait(source, ZERO).unwrap()));
    assert!(wait_for_all_handles(&[source], ZERO)?.is_some());
    idle.set()?;
    assert_eq!(wait_for_handles(&[source, idle.handle()], None)?.unwrap().index(), 0);
    idle.reset()?;
    for _ in 0..2 {
        assert_eq!((set.wait(None)?, block_on(set.wait_async(None))?), (Some(1), Some(1)));
    }
    Ok(())
}

fn with_full_fifo(
    test: impl Fn(&OutputPipe, Box<dyn FnOnce() -> Result<File> + '_>) -> Result,
) -> Result {
    os::with_fifo(|path| {
        let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let reader = open()?;
        let output = OutputPipe::new(File::create(path)?)?;
        fill_pipe(&output);
        let replace_reader = || {
            drop(reader);
            assert_error(output.try_write(b"x"), ErrorKind::BrokenPipe, &[]);
            open()
        };
        test(&output, Box::new(replace_reader))
    })
}

#[test]
fn a_full_fifo_that_is_broken_and_has_a_new_reader() {
    alone(|| {
        with_full_fifo(|output, replace_reader| {
            assert_signaled_after(output.handle(), || replace_reader().map(std::mem::forget))?;
            assert_error(output.try_write(b"x"), ErrorKind::BrokenPipe, &[]);
            Ok(())
        })?;
        // A sleeping wait may run only when the new reader is there already.
        for wait in EVERY_WAY.repeat(2) {
            with_full_fifo(|output, replace_reader| {
                std::thread::scope(|scope| {
                    let sleeper = scope.spawn(|| wait(output.handle(), Timeout::INFINITE));
                    std::thread::sleep(ms(20));
                    let _reader = replace_reader()?;
                    assert!(sleeper.join().unwrap()?);
                    Ok(())
                })
            })?;
        }
        Ok(())
    });
}

#[test]
fn an_error_that_came_while_a_datagram_was_handed_out() -> Result {
    let _watchdog = watchdog();
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let far = UdpSocket::bind("127.0.0.1:0")?;
    socket.connect(far.local_addr()?)?;
    let input = Input::new(socket.try_clone()?)?;
    far.send_to(b"ab", socket.local_addr()?)?;
    assert_eq!((input.wait(None)?, input.try_read(&mut [0])?), (true, 1));
    assert_signaled_after(input.handle(), || {
        // It keeps its port, but now refuses everyone except itself.
        far.connect(far.local_addr()?)?;
        socket.send(b"x")?;
        std::thread::sleep(ms(100));
        assert_eq!(input.try_read(&mut [0])?, 1);
        assert!(input.wait(GENEROUS)?);
        Ok(())
    })?;
    assert_error(input.try_read(&mut [0]), ErrorKind::ConnectionRefused, &[]);
    assert_not_signaled(input.handle());
    Ok(())
}

#[test]
fn lines_that_were_read_ahead_from_each_kind_of_socket() -> Result {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::{UnixDatagram, UnixStream};
    let _watchdog = watchdog();
    let stream = UnixStream::pair().map(|(near, far)| (OwnedFd::from(near), OwnedFd::from(far)))?;
    let messages = UnixDatagram::pair().map(|(near, far)| (near.into(), far.into()))?;
    for (near, far) in [stream, messages] {
        let input = Input::new(near)?;
        rustix::io::write(&far, b"a\nb\n")?;
        assert_signaled_after(input.handle(), || input.read_line(None).map(drop))?;
        assert_eq!(input.read_line(ZERO)?, Line::Text("b".into()));
        assert_not_signaled(input.handle());
    }
    Ok(())
}
