//! An `Input` on a socket that carries messages.

use std::io::ErrorKind;
use std::net::UdpSocket;
use std::os::unix::net::UnixDatagram;

use waitany::*;

use crate::support::*;

#[cfg(not(target_os = "macos"))]
#[test]
fn an_empty_message_is_neither_data_nor_the_end() -> Result {
    use std::io::Read;

    use rustix::net::*;
    let _watchdog = watchdog();
    for shuts_down_first in [true, false] {
        let (near, far) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let mut input = Input::new(near)?;
        let mut text = String::new();
        let say = |message: &str| send(&far, message.as_bytes(), SendFlags::empty()).map(drop);
        for wait in EVERY_WAY {
            say("")?;
            assert!(!wait(input.handle(), ZERO)?);
            assert!(!during(|| Ok(say("")?), || wait(input.handle(), ms(20).into()))?);
        }
        say("")?;
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);

        ["a", "", "b", ""].into_iter().try_for_each(say)?;
        let end = || Ok(shutdown(&far, Shutdown::Write)?);
        if shuts_down_first {
            end()?;
        }
        during(
            || if shuts_down_first { Ok(()) } else { end() },
            || input.read_to_string(&mut text),
        )?;
        assert_eq!(text, "ab");
        assert_signaled(input.handle());
    }
    Ok(())
}

#[test]
fn a_message_longer_than_the_buffer_arrives_whole() -> Result {
    let _watchdog = watchdog();
    let (near, far) = UnixDatagram::pair()?;
    rustix::net::sockopt::set_socket_send_buffer_size(&far, 1 << 16)?;
    rustix::net::sockopt::set_socket_recv_buffer_size(&near, 1 << 16)?;
    let input = Input::new(near)?;
    let message = (0..5000).map(|n| n as u8).collect::<Vec<_>>();
    for part in [&message[..], b"", b"!"] {
        far.send(part)?;
    }
    let mut all = Vec::<u8>::new();
    let mut bytes = [0; 999];
    while set_of(&[&input]).wait(ZERO)?.is_some() {
        all.extend(input.try_read(&mut bytes).map(|count| &bytes[..count])?);
    }
    assert_eq!(all, [&message[..], b"!"].concat());
    Ok(())
}

#[test]
fn an_error_that_a_wait_meets_is_kept_for_the_read() -> Result {
    let _watchdog = watchdog();
    a_refusal_is_reported_once()
}

pub fn a_refusal_is_reported_once() -> Result {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let far = UdpSocket::bind("127.0.0.1:0")?;
    // It keeps its port, but now refuses everyone except itself.
    far.connect(far.local_addr()?)?;
    socket.connect(far.local_addr()?)?;
    let input = Input::new(socket.try_clone()?)?;
    socket.send(b"x")?;
    assert!(input.wait(None)?);
    assert_signaled(input.handle());
    assert_error(input.try_read(&mut [0]), ErrorKind::ConnectionRefused, &[]);
    assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
    assert_not_signaled(input.handle());
    Ok(())
}
