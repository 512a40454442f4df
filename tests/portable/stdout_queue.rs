//! The queue of standard output, in a process whose own stream is redirected.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use futures_lite::future::zip;
use tokio::io::AsyncWriteExt as Async;
use waitany::*;

use crate::support::*;

#[clippy::msrv = "1.87"]
fn piped_stdout() -> Result<(io::PipeReader, OutputPipe)> {
    let (reader, writer) = io::pipe()?;
    io::stdout().flush()?;
    os::redirect(1, writer);
    Ok((reader, OutputPipe::stdout()?))
}

fn read(mut reader: impl Read, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    reader.read_exact(&mut bytes).map(|()| bytes).unwrap()
}

#[test]
fn no_write_lands_inside_another() {
    alone(|| {
        let (reader, stdout) = piped_stdout()?;
        let all = thread::spawn(|| read(reader, 40 * 100_000));
        for byte in [1, 2] {
            let mut stdout = stdout.clone();
            let reply = vec![byte; 100_000];
            let mut answer = move |_| block_on(Async::write_all(&mut stdout, &reply));
            thread::spawn(move || (0..20).try_for_each(&mut answer));
        }
        let all = all.join().unwrap();
        assert!(all.chunks(100_000).all(|reply| reply.iter().all(|&byte| byte == reply[0])));
        Ok(())
    });
}

#[test]
fn a_write_is_one_call_and_only_whole_ones_are_joined() {
    alone(|| {
        let (mut reader, stream) = os::message_stream()?;
        let mut bytes = [0; 9999];
        io::stdout().flush()?;
        os::redirect(1, stream);
        let mut stdout = OutputPipe::stdout()?;
        let message = b"Length: 2\r\n\r\n{}";
        Write::write_all(&mut stdout, message)?;
        assert_eq!(reader.read(&mut bytes)?, message.len());
        block_on(Async::write_all(&mut stdout, message))?;
        assert_eq!(reader.read(&mut bytes)?, message.len());

        stdout.wait(None)?;
        let half = if cfg!(any(windows, target_os = "linux")) { 2048 } else { 256 };
        let locked = io::stdout().lock();
        for length in [half, half, half, 1, half, 2] {
            assert_eq!(stdout.try_write(&bytes[..length])?, length);
        }
        drop(locked);
        assert_eq!(
            [(); 3].map(|()| reader.read(&mut bytes).unwrap()),
            [2 * half, half + 1, half + 2]
        );
        Ok(())
    });
}

#[test]
fn a_blocking_call_writes_stds_buffer_and_the_queue_first_and_needs_no_thread() {
    alone(|| {
        let threads = os::thread_count();
        let (reader, mut stdout) = piped_stdout()?;
        let mut locked = io::stdout().lock();
        Write::write_all(&mut locked, b"a")?;
        Write::write_all(&mut stdout, b"b")?;
        assert_eq!(os::thread_count(), threads);
        stdout.try_write(b"c")?;
        Write::write_all(&mut stdout, b"d")?;
        stdout.try_write(b"e")?;
        Write::flush(&mut stdout)?;
        assert_eq!(read(reader, 5), b"abcde");
        Ok(())
    });
}

#[test]
fn a_failure_is_told_once_to_each_value_and_its_bytes_never_come_out() {
    alone(|| {
        for is_blocking in [false, true] {
            io::stdout().flush()?;
            os::redirect(1, os::failing_stream()?);
            let mut first = OutputPipe::stdout()?;
            let mut second = OutputPipe::stdout()?;
            let error = if is_blocking {
                Write::write(&mut first, b"lost\nlost").unwrap_err()
            } else {
                first.try_write(b"lost\nlost")?;
                first.wait(None)?;
                // No `OutputPipe` has reported it yet, so a new one does.
                assert!(Write::flush(&mut OutputPipe::stdout()?).is_err());
                block_on(Async::flush(&mut first)).unwrap_err()
            };
            assert_ne!(error.kind(), ErrorKind::BrokenPipe);

            let (reader, mut new) = piped_stdout()?;
            assert_os_error(second.try_write(b"refused"), error.raw_os_error().unwrap());
            for value in [&mut first, &mut second, &mut new] {
                block_on(Async::write_all(value, b"ok")).and_then(|()| Write::flush(value))?;
            }
            assert_eq!(read(reader, 6), b"okokok");
        }
        Ok(())
    });
}

#[test]
fn a_task_that_streams_to_a_slow_reader_starves_no_other() {
    alone(|| {
        let (mut reader, mut stdout) = piped_stdout()?;
        let mut other = stdout.clone();
        let before = thread::spawn(move || {
            let mut block = |_: &usize| read(&mut reader, 1 << 16).contains(&1);
            let before = (0..50).find(|number| {
                thread::sleep(ms(2));
                block(number)
            });
            thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
            before
        });
        let streaming = async {
            for _ in 0..50 {
                Async::write_all(&mut stdout, &vec![0; 1 << 16]).await.unwrap();
            }
        };
        block_on(zip(streaming, Async::write_all(&mut other, &[1]))).1?;
        assert!(before.join().unwrap().is_some_and(|blocks| blocks <= 4));
        Write::flush(&mut stdout)
    });
}

#[test]
fn tasks_that_write_once_are_polled_a_few_times_each() {
    alone(|| {
        let (reader, stdout) = piped_stdout()?;
        let polls = Arc::new(AtomicUsize::new(0));
        let all = thread::spawn(|| read(reader, 200 * 20_000));
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let start = |_| {
            let mut stdout = stdout.clone();
            let polls = Arc::clone(&polls);
            let mut work = Box::pin(async move {
                Async::write_all(&mut stdout, &vec![0; 20_000]).await?;
                Async::flush(&mut stdout).await
            });
            runtime.spawn(std::future::poll_fn(move |cx| {
                polls.fetch_add(1, SeqCst);
                work.as_mut().poll(cx)
            }))
        };
        for task in (0..200).map(start).collect::<Vec<_>>() {
            runtime.block_on(task)??;
        }
        assert!(polls.load(SeqCst) <= 200 * 3, "{polls:?} polls");
        drop(all.join().unwrap());
        Ok(())
    });
}

#[test]
fn memory_stays_bounded_beside_a_stalled_reader_with_a_fresh_value_for_each_write() {
    alone(|| {
        let (_reader, stdout) = piped_stdout()?;
        let task = Task::new();
        let bytes = heap_bytes();
        let start = std::time::Instant::now();
        for _ in 0..20_000 {
            let _ = task.poll(&mut Box::pin(Async::write(&mut OutputPipe::stdout()?, &[0; 100])));
        }
        assert!(heap_bytes() < bytes + (256 << 10), "{} bytes", heap_bytes() - bytes);
        // On Windows, only one of those drops has waited.
        assert!(start.elapsed() < GENEROUS);
        fill_pipe(&stdout);
        Ok(())
    });
}

#[test]
fn no_wait_changes_which_writes_are_accepted() {
    alone(|| {
        let (reader, stdout) = piped_stdout()?;
        for wait in EVERY_WAY {
            let locked = io::stdout().lock();
            assert_eq!(stdout.try_write(b"ab")?, 2);
            assert!(!wait(stdout.handle(), ZERO)?);
            assert_eq!(stdout.try_write(b"c")?, 1);
            drop(locked);
            assert!(wait(stdout.handle(), Timeout::INFINITE)?);
        }
        assert_eq!(read(reader, 12), b"abcabcabcabc");
        Ok(())
    });
}

/// On one thread, awaits `wait` beside two tasks that write forever to a slow reader.
fn assert_gets_its_turn(flushes: bool, wait: impl AsyncFnOnce(&OutputPipe) -> Result) -> Result {
    let (mut reader, mut stdout) = piped_stdout()?;
    let bytes_read = Arc::new(AtomicUsize::new(0));
    thread::spawn({
        let bytes_read = Arc::clone(&bytes_read);
        move || {
            while let Ok(count @ 1..) = reader.read(&mut [0; 8192]) {
                bytes_read.fetch_add(count, SeqCst);
                thread::sleep(ms(1));
            }
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let tasks = tokio::task::LocalSet::new();
    for _ in 0..2 {
        let mut stdout = stdout.clone();
        tasks.spawn_local(async move {
            loop {
                Async::write_all(&mut stdout, &[0; 20_000]).await.unwrap();
                if flushes {
                    Async::flush(&mut stdout).await.unwrap();
                }
            }
        });
    }
    let read_meanwhile = tasks.block_on(&runtime, async {
        while bytes_read.load(SeqCst) < 200_000 {
            tokio::task::yield_now().await;
        }
        let before = bytes_read.load(SeqCst);
        wait(&stdout).await?;
        Result::Ok(bytes_read.load(SeqCst) - before)
    })?;
    // The queue is empty after every 120,000 bytes at most.
    assert!(read_meanwhile < 1_000_000, "{read_meanwhile} bytes");
    drop(tasks);
    Write::flush(&mut stdout)
}

#[test]
fn a_wait_gets_its_turn_beside_tasks_that_stream_or_flush_in_turns() {
    alone(|| {
        for flushes in [false, true].repeat(3) {
            assert_gets_its_turn(flushes, async |pipe| pipe.wait_async(None).await.map(drop))?;
            assert_gets_its_turn(flushes, async |pipe| {
                set_of(&[pipe]).wait_async(None).await.map(drop)
            })?;
        }
        Ok(())
    });
}

/// These writers let the queue become empty before each write, so they are never refused.
fn assert_gets_its_turn_beside_slow_writers(
    wait: impl AsyncFnOnce(&OutputPipe) -> Result,
) -> Result {
    const MOST_WRITES: usize = 2000;
    let (reader, stdout) = piped_stdout()?;
    thread::spawn(move || io::copy(&mut { reader }, &mut io::sink()));
    // std's lock keeps each write in the queue while the other tasks are polled.
    let std_lock = Rc::new(Cell::new(Some(io::stdout().lock())));
    stdout.try_write(b"x")?;
    let writes = Rc::new(Cell::new(0));
    let tasks = tokio::task::LocalSet::new();
    for _ in 0..2 {
        let mut stdout = stdout.clone();
        let std_lock = Rc::clone(&std_lock);
        let writes = Rc::clone(&writes);
        tasks.spawn_local(async move {
            while writes.get() < MOST_WRITES {
                std_lock.set(None);
                stdout.wait(None).unwrap();
                std_lock.set(Some(io::stdout().lock()));
                Async::write_all(&mut stdout, b"x").await.unwrap();
                writes.set(writes.get() + 1);
                tokio::task::yield_now().await;
            }
            std_lock.set(None);
        });
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    tasks.block_on(&runtime, wait(&stdout))?;
    assert!(writes.get() < MOST_WRITES, "the wait ended only when the writers did");
    Ok(())
}

#[test]
fn a_wait_gets_its_turn_beside_tasks_that_never_fill_the_queue() {
    alone(|| {
        assert_gets_its_turn_beside_slow_writers(async |pipe| {
            pipe.wait_async(None).await.map(drop)
        })?;
        assert_gets_its_turn_beside_slow_writers(async |pipe| {
            set_of(&[pipe]).wait_async(None).await.map(drop)
        })
    });
}

#[test]
fn a_write_that_is_polled_once_on_each_new_pipe_does_not_yield_forever() {
    alone(|| {
        let (reader, stdout) = piped_stdout()?;
        let is_accepted = |_| {
            let mut new = OutputPipe::stdout().unwrap();
            block_on(futures_lite::future::poll_once(Async::write(&mut new, b"x"))).is_some()
        };
        for _ in 0..200 {
            assert!((0..1000).any(is_accepted));
            stdout.wait(None)?;
        }
        assert_eq!(read(reader, 200), [b'x'; 200]);
        Ok(())
    });
}

#[test]
fn waits_wake_before_the_refused_writers() {
    alone(|| {
        let (reader, stdout) = piped_stdout()?;
        thread::spawn(move || io::copy(&mut { reader }, &mut io::sink()));
        let (sender, wakes) = std::sync::mpsc::channel();
        let [for_wait, for_set, for_write] = ["wait", "wait", "write"].map(|name| {
            let sender = sender.clone();
            waker_fn(move || sender.send(name).unwrap())
        });
        let context = std::task::Context::from_waker;
        for _ in 0..200 {
            let locked = io::stdout().lock();
            stdout.try_write(&[0; 1 << 16])?;
            let mut refused = stdout.clone();
            let write = std::pin::pin!(Async::write(&mut refused, b"x"));
            assert!(write.poll(&mut context(&for_write)).is_pending());
            let mut wait = std::pin::pin!(stdout.wait_async(None));
            assert!(wait.as_mut().poll(&mut context(&for_wait)).is_pending());
            let mut set = set_of(&[&stdout]);
            assert!(set.poll_wait(&mut context(&for_set)).is_pending());
            drop(locked);
            assert_eq!(wakes.iter().take(3).collect::<Vec<_>>(), ["wait", "wait", "write"]);
            assert!(wait.poll(&mut context(&for_wait)).is_ready());
            assert!(set.poll_wait(&mut context(&for_set)).is_ready());
        }
        Ok(())
    });
}

#[test]
fn timers_run_beside_a_task_that_makes_a_new_pipe_for_each_write() {
    alone(|| {
        let (reader, writer) = io::pipe()?;
        thread::spawn(move || io::copy(&mut { reader }, &mut io::sink()));
        io::stdout().flush()?;
        // Drops wait on Unix too if the two streams are one object.
        os::redirect(1, writer.try_clone()?);
        os::redirect(2, writer);
        let writing = async {
            loop {
                Async::write_all(&mut OutputPipe::stdout().unwrap(), b"x").await.unwrap();
            }
        };
        // This executor has no budget that would make the task yield.
        let timer = Timer::after(ms(20))?;
        let start = std::time::Instant::now();
        block_on(futures_lite::future::or(timer.wait_async(None), writing))?;
        assert!(start.elapsed() < GENEROUS);
        Ok(())
    });
}

#[test]
fn a_copy_that_cannot_be_allocated_is_an_error() {
    alone(|| {
        let (reader, mut stdout) = piped_stdout()?;
        let huge = vec![0; 1 << 20];
        let refused = refusing_allocations_from(1 << 20, || stdout.try_write(&huge));
        assert_error(refused, ErrorKind::OutOfMemory, &["1048576"]);
        assert_signaled(stdout.handle());
        Write::write_all(&mut stdout, b"ok")?;
        assert_eq!(read(reader, 2), b"ok");
        Ok(())
    });
}
