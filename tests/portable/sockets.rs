//! Sockets, all on the loopback interface.

use std::collections::HashSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::thread;

use socket2::{Domain, SockRef, Type};
use waitany::*;

use crate::support::*;

fn connected() -> Result<(Socket<TcpStream>, TcpStream)> {
    let (near, far) = tcp_pair()?;
    Ok((Socket::new(near)?, far))
}

#[test]
fn partly_read_data_stays_signaled() -> Result {
    let _watchdog = watchdog();
    let (socket, mut far) = connected()?;
    let mut standing = set_of(&[&socket]);
    for wait in EVERY_WAY {
        assert_not_signaled(socket.handle());
        assert_error(socket.get_ref().read(&mut [0]), ErrorKind::WouldBlock, &[]);
        assert!(during(|| far.write_all(b"ab"), || wait(socket.handle(), Timeout::INFINITE))?);
        for _ in 0..2 {
            assert_signaled(socket.handle());
            assert_eq!(standing.wait(None)?, Some(0));
            socket.get_ref().read_exact(&mut [0])?;
        }
        assert_eq!(standing.wait(ms(10))?, None);
    }
    Ok(())
}

#[test]
fn a_listener_is_signaled_while_a_connection_waits() -> Result {
    let _watchdog = watchdog();
    let listener = Socket::new(TcpListener::bind("127.0.0.1:0")?)?;
    let address = listener.get_ref().local_addr()?;
    for wait in EVERY_WAY {
        assert_not_signaled(listener.handle());
        let mut client = None;
        let connect = || TcpStream::connect(address).map(|stream| client = Some(stream));
        assert!(during(connect, || wait(listener.handle(), Timeout::INFINITE))?);
        assert_signaled(listener.handle());
        listener.get_ref().accept()?;
    }
    Ok(())
}

#[test]
fn a_datagram_is_a_signal() -> Result {
    let _watchdog = watchdog();
    let socket = Socket::new(UdpSocket::bind("127.0.0.1:0")?)?;
    let far = UdpSocket::bind("127.0.0.1:0")?;
    let address = socket.get_ref().local_addr()?;
    assert_signaled(socket.writable());
    for wait in EVERY_WAY {
        assert_not_signaled(socket.handle());
        let send = || far.send_to(b"abc", address).map(drop);
        assert!(during(send, || wait(socket.handle(), Timeout::INFINITE))?);
        assert_eq!(socket.get_ref().recv(&mut [0; 8])?, 3);
    }
    Ok(())
}

#[test]
fn the_peers_close_and_reset_are_signals() {
    // Alone, because another test's child could hold a copy of the socket for a moment.
    alone(|| {
        for (wait, resets) in EVERY_WAY.into_iter().flat_map(|wait| [(wait, false), (wait, true)]) {
            let (socket, far) = connected()?;
            SockRef::from(&far).set_linger(resets.then_some(ms(0)))?;
            let close = move || {
                drop(far);
                Ok(())
            };
            assert!(during(close, || wait(socket.handle(), Timeout::INFINITE))?);
            assert_signaled(socket.handle());
            let read = socket.get_ref().read(&mut [0]).map_err(|error| error.kind());
            // Wine turns a reset into the end, after its own `select` too.
            assert!(read == Ok(0) || resets && read == Err(ErrorKind::ConnectionReset), "{read:?}");
            assert_signaled(socket.handle());
        }
        Ok(())
    });
}

#[test]
fn a_connect_that_ends_either_way_is_writable() -> Result {
    let _watchdog = watchdog();
    let new_socket = || socket2::Socket::new(Domain::IPV4, Type::STREAM, None);
    // The port stays ours, but nothing listens on it. macOS refuses only once it is connected.
    let refusing = new_socket()?;
    let accepting = TcpListener::bind("127.0.0.1:0")?;
    refusing.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into())?;
    refusing.connect(&accepting.local_addr()?.into())?;
    for wait in EVERY_WAY {
        for (address, is_refused) in
            [(refusing.local_addr()?, true), (accepting.local_addr()?.into(), false)]
        {
            let socket = Socket::new(new_socket()?)?;
            let at_once = socket.get_ref().connect(&address).err();
            assert!(wait(socket.writable(), Timeout::INFINITE)?);
            let errors = [at_once, socket.get_ref().take_error()?];
            let mut kinds = errors.iter().flatten().map(|error| error.kind());
            assert_eq!(
                kinds.any(|kind| kind == ErrorKind::ConnectionRefused),
                is_refused,
                "{errors:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_full_send_buffer_is_writable_once_it_drains() -> Result {
    let _watchdog = watchdog();
    let (socket, mut far) = connected()?;
    for wait in EVERY_WAY {
        assert_signaled(socket.writable());
        let mut sent = vec![0; fill(socket.get_ref())];
        assert_not_signaled(socket.writable());
        assert!(during(
            || far.read_exact(&mut sent),
            || wait(socket.writable(), Timeout::INFINITE)
        )?);
    }
    Ok(())
}

#[test]
fn two_tasks_can_await_one_direction_each() -> Result {
    let _watchdog = watchdog();
    let (socket, mut far) = connected()?;
    for reader_goes_first in [true, false] {
        let mut sent = vec![0; fill(socket.get_ref())];
        let reading = Task::new();
        let writing = Task::new();
        let readable = reading.start(socket.wait_async(None));
        let writable = writing.start(wait_for_handles_async(&[socket.writable()], None));
        // Neither task is polled unless it is the one that should end.
        if reader_goes_first {
            far.write_all(b"x")?;
            assert!(reading.finish(readable)?);
            let writable = writing.start(writable);
            far.read_exact(&mut sent)?;
            assert!(writing.finish(writable)?.is_some());
        } else {
            far.read_exact(&mut sent)?;
            assert!(writing.finish(writable)?.is_some());
            let readable = reading.start(readable);
            far.write_all(b"x")?;
            assert!(reading.finish(readable)?);
        }
        socket.get_ref().read_exact(&mut [0])?;
    }
    Ok(())
}

#[test]
fn tasks_that_await_one_socket_do_not_wake_each_other_for_ever() -> Result {
    let _watchdog = watchdog();
    let (socket, _far) = connected()?;
    fill(socket.get_ref());
    for pair in [[socket.handle(); 2], [socket.handle(), socket.writable()]] {
        let task = Task::new();
        let start = |handle| {
            thread::sleep(ms(50));
            task.start(wait_for_handles_async(&[handle], None))
        };
        let mut waits = pair.map(start);
        let mut wakes = 0;
        while wakes < 20 && task.is_woken_within(ms(300)) {
            wakes += 1;
            for wait in &mut waits {
                thread::sleep(ms(10));
                assert!(task.poll(wait).is_pending());
            }
        }
        assert!(wakes < 20);
    }
    Ok(())
}

#[test]
fn both_directions_take_turns_in_one_set() -> Result {
    let _watchdog = watchdog();
    let (socket, mut far) = connected()?;
    let mut set = set_of(&[socket.handle(), socket.writable()]);
    assert_eq!((set.wait(None)?, set.wait(None)?), (Some(1), Some(1)));
    let mut sent = vec![0; fill(socket.get_ref())];
    assert_eq!(set.wait(ms(10))?, None);
    assert_eq!(during(|| far.write_all(b"x"), || set.wait(None))?, Some(0));
    far.read_exact(&mut sent)?;
    wait_for_handles(&[socket.writable()], None)?;
    assert_eq!([(); 3].map(|()| set.wait(ZERO).unwrap()), [Some(1), Some(0), Some(1)]);
    Ok(())
}

#[test]
fn a_thousand_sockets_in_one_set_need_no_thread_each() {
    alone(|| {
        os::allow_many_handles();
        let threads = os::thread_count();
        let (sockets, mut peers): (Vec<_>, Vec<_>) =
            (0..1000).map(|_| connected().unwrap()).unzip();
        let mut set = set_of(&sockets);
        assert_eq!(set.wait(ms(20))?, None);
        assert!(os::thread_count() <= threads + 16, "{} threads", os::thread_count());
        peers.iter_mut().try_for_each(|peer| peer.write_all(b"x"))?;
        let mut served = HashSet::new();
        while served.len() < 1000 {
            let key = set.wait(None)?.unwrap();
            sockets[key].get_ref().read_exact(&mut [0])?;
            assert!(served.insert(key));
        }
        assert_eq!(set.wait(ZERO)?, None);
        Ok(())
    });
}

#[test]
fn a_wait_outlives_the_thread_that_started_it() -> Result {
    let _watchdog = watchdog();
    let (socket, mut far) = connected()?;
    let start = || (Task::new().start(socket.wait_async(None)), set_of(&[&socket]));
    let (wait, mut set) = thread::scope(|scope| scope.spawn(start).join().unwrap());
    thread::sleep(ms(50));
    let task = Task::new();
    let wait = task.start(wait);
    assert_eq!(set.wait(ms(10))?, None);
    far.write_all(b"x")?;
    assert!(task.finish(wait)? && set.wait(None)?.is_some());
    Ok(())
}

#[test]
fn the_peer_sees_the_close_once_it_is_removed_and_dropped() {
    alone(|| {
        for is_polled in [false, true] {
            let (socket, mut far) = connected()?;
            let mut set = WaitSet::new()?;
            set.insert((), &socket)?;
            drop(socket);
            assert_eq!(set.wait(ms(10))?, None);
            assert!(!is_polled || set.poll_wait(&mut Task::new().context()).is_pending());
            far.set_read_timeout(Some(ms(30)))?;
            assert!(far.read(&mut [0]).is_err(), "the set keeps it open");
            set.remove(&())?;
            far.set_read_timeout(None)?;
            assert_eq!(far.read(&mut [0])?, 0);
        }
        Ok(())
    });
}

#[test]
fn clones_are_one_socket_and_its_directions_differ() -> Result {
    let _watchdog = watchdog();
    let (socket, far) = connected()?;
    let clone = socket.clone();
    let list = [socket.handle(), socket.writable(), clone.handle(), clone.writable()];
    assert_eq!(HashSet::from(list).len(), 2);
    let first = wait_for_handles(&list, None)?.unwrap();
    assert!(first.index() == 1 && first.is(&clone.writable()) && !first.is(&socket));
    drop(socket);
    far.shutdown(Shutdown::Write)?;
    assert!(clone.wait(None)?);
    Ok(())
}
