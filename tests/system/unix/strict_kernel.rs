//! What other kernels do and this one does not. Seccomp makes it do the same.

use std::io::{self, ErrorKind};

use waitany::*;

use super::seccomp::{intercept, real};
use crate::support::*;

#[test]
fn an_error_that_a_peek_leaves_in_the_socket_is_reported_once() {
    alone(|| {
        // macOS and FreeBSD.
        intercept(libc::SYS_recvfrom, |arguments @ [fd, _, _, flags, ..]| {
            let mut request = libc::pollfd { fd: fd as i32, events: 0, revents: 0 };
            let has_error = unsafe { libc::poll(&mut request, 1, 0) } == 1;
            match flags as i32 & libc::MSG_PEEK != 0 && has_error {
                true => -libc::ECONNREFUSED as isize,
                false => real(libc::SYS_recvfrom, arguments),
            }
        });
        super::message_sockets::a_refusal_is_reported_once()
    });
}

#[test]
fn a_byte_that_a_wait_has_taken_by_mistake_stays_signaled() {
    use std::io::Write;
    alone(|| {
        let (near, mut far) = std::os::unix::net::UnixStream::pair()?;
        let input = Input::new(near)?;
        // As if only an urgent byte were there at the peek, and data came just after it.
        intercept(libc::SYS_recvfrom, |arguments @ [_, _, _, flags, ..]| {
            let is_peek = flags as i32 & libc::MSG_PEEK != 0;
            if is_peek { -libc::EAGAIN as isize } else { real(libc::SYS_recvfrom, arguments) }
        });
        super::buffered_results::assert_signaled_after(input.handle(), || {
            far.write_all(b"x").and_then(|()| input.wait(None)).map(drop)
        })?;
        let mut bytes = [0; 9];
        assert_eq!((input.try_read(&mut bytes)?, bytes[0]), (1, b'x'));
        assert_not_signaled(input.handle());
        Ok(())
    });
}

#[test]
fn a_non_blocking_reader_that_loses_a_race_for_a_pipe_gets_would_block() {
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let input = Input::new(reader)?;
        io::Write::write_all(&mut writer, b"x")?;
        // Another reader comes between our poll and our read.
        intercept(libc::SYS_read, |arguments| {
            real(libc::SYS_read, arguments);
            real(libc::SYS_read, arguments)
        });
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}

#[test]
fn a_message_that_a_short_read_would_leave_queued_comes_once() {
    use rustix::net::*;
    alone(|| {
        // FreeBSD 15 leaves the rest of the message. This leaves all of it.
        intercept(libc::SYS_recvfrom, |[fd, buffer, room, flags, e, f]| {
            let measure = (libc::MSG_PEEK | libc::MSG_TRUNC | libc::MSG_DONTWAIT) as usize;
            let is_short = real(libc::SYS_recvfrom, [fd, 0, 0, measure, 0, 0]) > room as isize;
            let flags = if is_short { flags | libc::MSG_PEEK as usize } else { flags };
            real(libc::SYS_recvfrom, [fd, buffer, room, flags, e, f])
        });
        let (near, far) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let input = Input::new(near)?;
        send(&far, b"abc", SendFlags::empty())?;
        assert_eq!((input.try_read(&mut [0; 2])?, input.try_read(&mut [0; 2])?), (2, 1));
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}

#[test]
#[cfg(waitany_posix)]
fn the_end_of_a_fifo_stays_signaled_where_a_read_would_clear_it() {
    use std::fs::File;
    use std::io::Write;
    alone(|| {
        let (mut writer, reader) = os::with_fifo(|path| {
            Result::Ok((File::options().read(true).write(true).open(path)?, File::open(path)?))
        })?;
        // macOS. Here a new writer does the clearing.
        intercept(libc::SYS_read, |arguments @ [fd, ..]| {
            let count = real(libc::SYS_read, arguments);
            if count == 0 {
                std::mem::forget(File::create(format!("/proc/self/fd/{fd}")));
            }
            count
        });
        let input = Input::new(reader)?;
        writer.write_all(b"x")?;
        drop(writer);
        for expected in [1, 0, 0] {
            assert_eq!((input.wait(ZERO)?, input.try_read(&mut [0; 9])?), (true, expected));
        }
        Ok(())
    });
}

#[test]
fn a_fifo_that_is_open_both_ways_gives_its_data_where_fionread_says_0() {
    alone(|| {
        let fifo =
            os::with_fifo(|path| std::fs::File::options().read(true).write(true).open(path))?;
        // macOS.
        intercept(libc::SYS_ioctl, |arguments @ [_, request, answer, ..]| {
            let result = real(libc::SYS_ioctl, arguments);
            if request == libc::FIONREAD as usize {
                unsafe { *(answer as *mut i32) = 0 };
            }
            result
        });
        let input = Input::new(fifo.try_clone()?)?;
        io::Write::write_all(&mut &fifo, b"abc")?;
        assert_eq!((input.wait(None)?, input.try_read(&mut [0; 9])?), (true, 3));
        assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}

#[test]
#[cfg(waitany_posix)]
fn an_interrupted_write_loses_no_wake() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    static INTERRUPTS: AtomicBool = AtomicBool::new(true);
    alone(|| {
        let (reader, _writer) = io::pipe()?;
        let event = Event::new()?;
        let input = Input::new(reader)?;
        let set = || {
            // macOS.
            intercept(libc::SYS_write, |arguments| match INTERRUPTS.swap(false, SeqCst) {
                true => -libc::EINTR as isize,
                false => real(libc::SYS_write, arguments),
            });
            let_threads_fall_asleep();
            event.set()
        };
        let first = during(set, || wait_for_handles(&[input.handle(), event.handle()], None))?;
        assert!(first.unwrap().is(&event) && !INTERRUPTS.load(SeqCst));
        Ok(())
    });
}

#[test]
#[cfg(not(waitany_posix))]
fn a_distant_deadline_replaces_a_near_one_where_time_has_32_bits() {
    alone(|| {
        intercept(libc::SYS_timerfd_settime, |arguments @ [_, _, setting, ..]| {
            let seconds = unsafe { (*(setting as *const libc::itimerspec)).it_value.tv_sec };
            match i32::try_from(seconds) {
                Ok(_) => real(libc::SYS_timerfd_settime, arguments),
                Err(_) => -libc::EOVERFLOW as isize,
            }
        });
        let timer = Timer::after(ms(999_999))?;
        let task = Task::new();
        let _wait = task.start(timer.wait_async(std::time::Duration::from_secs(1 << 33)));
        timer.set(std::time::Duration::from_secs(1 << 32))?;
        assert!(!block_on(timer.wait_async(ms(20)))?);
        let_threads_fall_asleep();
        assert_eq!(super::idle_cost::status_of("waitany-reactor", "State"), ["S (sleeping)"]);
        Ok(())
    });
}

#[test]
#[cfg(not(waitany_posix))]
fn a_last_look_ends_although_each_search_brings_more_stale_news() {
    static EVENTS: std::sync::LazyLock<Vec<Event>> = std::sync::LazyLock::new(|| manual_events(2));
    fn flicker() {
        EVENTS.iter().for_each(|event| event.set().and_then(|()| event.reset()).unwrap());
    }
    alone(|| {
        let (reader, _writer) = io::pipe()?;
        let mut set =
            set_of(&[EVENTS[0].handle(), EVENTS[1].handle(), Input::new(reader)?.handle()]);
        assert_eq!(set.wait(ZERO)?, None);
        // As if the peers were always quicker than the set.
        intercept(libc::SYS_epoll_pwait, |_| {
            flicker();
            0
        });
        EVENTS[0].set().and_then(|()| EVENTS[0].reset())?;
        assert_eq!((set.wait(ZERO)?, block_on(set.wait_async(ZERO))?), (None, None));
        Ok(())
    });
}

#[test]
fn standard_output_does_not_spin_where_a_writable_stream_refuses_a_write() {
    use std::io::Write;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    static IS_FULL: AtomicBool = AtomicBool::new(true);
    static REFUSALS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        // gVisor with a few free bytes in a pipe, and macOS when its pipes are short of memory.
        intercept(libc::SYS_write, |arguments @ [fd, ..]| {
            if fd != 1 || !IS_FULL.load(SeqCst) {
                return real(libc::SYS_write, arguments);
            }
            REFUSALS.fetch_add(1, SeqCst);
            -libc::EAGAIN as isize
        });
        let mut stdout = OutputPipe::stdout()?;
        let start = std::time::Instant::now();
        stdout.try_write(b"\n")?;
        eventually("the write is refused", || REFUSALS.load(SeqCst) > 0);
        assert!(!stdout.wait(ms(300))?);
        IS_FULL.store(false, SeqCst);
        stdout.flush()?;
        // After the first few, one try in 128 ms.
        assert!(REFUSALS.load(SeqCst) as u128 <= 10 + start.elapsed().as_millis() / 128);
        Ok(())
    });
}

#[test]
fn a_device_that_counts_bytes_but_is_not_readable_blocks_no_read() {
    alone(|| {
        let device = rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC)?;
        let input = Input::new(device)?;
        // As `/dev/bpf` does on macOS and FreeBSD.
        intercept(libc::SYS_ioctl, |arguments @ [_, request, count, ..]| {
            if request != libc::FIONREAD as usize {
                return real(libc::SYS_ioctl, arguments);
            }
            unsafe { *(count as *mut i32) = 8 };
            0
        });
        assert_error(input.try_read(&mut [0; 8]), std::io::ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}
