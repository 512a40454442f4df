use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::process::Stdio;
use std::thread;

use waitany::*;

use crate::support::*;

#[clippy::msrv = "1.87"]
fn pipe() -> Result<(io::PipeReader, OutputPipe)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader, OutputPipe::new(writer)?))
}

fn read_all(mut reader: impl Read) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    reader.read_to_end(&mut all).map(|_| all)
}

#[test]
fn it_is_signaled_until_it_is_full_and_again_once_it_is_read() -> Result {
    let _watchdog = watchdog();
    let (mut reader, mut output) = pipe()?;
    for wait in EVERY_WAY {
        assert_signaled(output.handle());
        let mut bytes = vec![0; fill_pipe(&output)];
        assert_not_signaled(output.handle());
        assert_error(output.try_write(b"x"), ErrorKind::WouldBlock, &[]);
        assert_eq!((output.try_write(b"")?, output.write(b"")?), (0, 0));
        assert!(during(
            || reader.read_exact(&mut bytes),
            || wait(output.handle(), Timeout::INFINITE)
        )?);
        output.flush()?;
    }
    Ok(())
}

#[test]
fn while_it_is_signaled_a_write_of_any_size_is_accepted() -> Result {
    let _watchdog = watchdog();
    for size in [300, 3000, 5000] {
        let (_reader, output) = pipe()?;
        while output.wait(ms(100))? {
            assert_ne!(output.try_write(&[0; 5000][..size])?, 0);
        }
    }
    Ok(())
}

/// gVisor calls a pipe with one free byte writable, and refuses a short write that does not fit.
#[test]
fn while_it_is_signaled_a_write_is_accepted_although_the_room_keeps_changing() -> Result {
    let _watchdog = watchdog();
    let (mut reader, output) = pipe()?;
    thread::spawn(move || while reader.read(&mut [0; 61]).is_ok_and(|count| count > 0) {});
    let mut sent = 0;
    while sent < 256 << 10 {
        output.wait(None)?;
        sent += output.try_write(&[0; 3000])?;
    }
    Ok(())
}

#[test]
fn bytes_pass_through_a_child_once_each_and_in_order() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["echo"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut output = OutputPipe::new(child.stdin.take().unwrap())?;
    let stdout = child.stdout.take();
    let echoed = thread::spawn(|| read_all(stdout.unwrap()));
    let bytes = pattern(4 << 20);
    let mut random = fastrand::Rng::with_seed(1);
    let mut unsent = &bytes[..];
    while !unsent.is_empty() {
        let longest = 1 << random.u8(..18);
        let part = &unsent[..unsent.len().min(random.usize(1..=longest))];
        let count = match EVERY_WAY.get(random.usize(..5)) {
            Some(wait) => {
                wait(output.handle(), Timeout::INFINITE).and_then(|_| output.try_write(part))
            }
            None => output.write(part),
        };
        unsent = &unsent[count?..];
    }
    drop(output);
    assert!(echoed.join().unwrap()? == bytes && child.wait()?.success());
    Ok(())
}

#[test]
fn a_lost_reader_is_a_broken_pipe_for_good_and_ends_a_wait() {
    // Alone, since another test's child could hold a copy of the reading end for a moment.
    alone(|| {
        for wait in EVERY_WAY {
            let (reader, mut output) = pipe()?;
            fill_pipe(&output);
            let close = move || {
                drop(reader);
                Ok(())
            };
            assert!(during(close, || wait(output.handle(), Timeout::INFINITE))?);
            for _ in 0..2 {
                assert_error(output.try_write(b"x"), ErrorKind::BrokenPipe, &[]);
                assert_error(output.write(b"x"), ErrorKind::BrokenPipe, &[]);
                assert_signaled(output.handle());
            }
        }
        let (reader, mut output) = pipe()?;
        drop(reader);
        assert_error(output.write(b"x"), ErrorKind::BrokenPipe, &[]);
        Ok(())
    });
}

#[test]
fn it_closes_after_its_last_clone_entry_and_wait_and_loses_no_byte() {
    alone(|| {
        let (reader, output) = pipe()?;
        let input = Input::new(reader)?;
        let set = set_of(&[&output]);
        drop((output.clone(), output));
        assert!(!input.wait(ms(50))?);
        drop(set);
        assert_eq!((input.wait(ZERO)?, input.try_read(&mut [0])?), (true, 0));

        // Neither the drop nor the end of the writing thread waits for the reader.
        let (reader, output) = pipe()?;
        let accepted = thread::spawn(move || {
            let accepted = fill_pipe(&output);
            drop(Task::new().start(output.wait_async(None)));
            accepted
        });
        let accepted = accepted.join().unwrap();
        assert_eq!(read_all(reader)?.len(), accepted);
        Ok(())
    });
}

#[test]
fn after_a_write_or_a_flush_the_bytes_are_in_the_pipe() -> Result {
    let _watchdog = watchdog();
    let (reader, mut output) = pipe()?;
    let input = Input::new(reader)?;
    let clone = output.clone();
    for _ in 0..200 {
        assert_eq!((output.write(b"abc")?, input.try_read(&mut [0; 9])?), (3, 3));
        assert_eq!(clone.try_write(b"de")?, 2);
        output.flush()?;
        assert_eq!(input.try_read(&mut [0; 9])?, 2);
    }
    Ok(())
}

#[test]
fn a_flush_waits_for_no_later_write() -> Result {
    let _watchdog = watchdog();
    let (mut reader, output) = pipe()?;
    let mut bytes = vec![0; fill_pipe(&output)];
    thread::scope(|scope| {
        let flush = scope.spawn(|| (&output).flush());
        let_threads_fall_asleep();
        scope.spawn(|| reader.read_exact(&mut bytes));
        while output.try_write(&[0; 1 << 16]).is_err() {
            thread::yield_now();
        }
        fill_pipe(&output);
        flush.join().unwrap()
    })
}

#[test]
fn clones_on_several_threads_lose_and_repeat_nothing() -> Result {
    let _watchdog = watchdog();
    let (reader, output) = pipe()?;
    for byte in 0..4 {
        let mut clone = output.clone();
        thread::spawn(move || (0..100).for_each(|_| clone.write_all(&[byte; 3000]).unwrap()));
    }
    drop(output);
    let mut counts = [0; 4];
    read_all(reader)?.into_iter().for_each(|byte| counts[usize::from(byte)] += 1);
    assert_eq!(counts, [300_000; 4]);
    Ok(())
}

#[test]
fn formatted_lines_from_several_threads_are_not_torn() -> Result {
    let _watchdog = watchdog();
    let (reader, output) = pipe()?;
    for tag in 0..4 {
        let mut clone = output.clone();
        thread::spawn(move || (0..500).for_each(|_| writeln!(clone, "{tag} is {tag}").unwrap()));
    }
    drop(output);
    let text = io::read_to_string(reader)?;
    assert_eq!(text.lines().filter(|line| line.len() == 6 && line[..1] == line[5..]).count(), 2000);
    Ok(())
}

#[test]
fn it_holds_at_most_64_kib_and_leaks_nothing() {
    alone(|| {
        let usage = || (os::handle_count(), os::thread_count());
        let huge = vec![0; 16 << 20];
        let before = usage();
        let (reader, output) = pipe()?;
        let bytes = heap_bytes();
        while output.wait(ms(100))? {
            output.try_write(&huge)?;
        }
        assert!(heap_bytes() < bytes + (64 << 10) + 4096, "{} bytes", heap_bytes() - bytes);
        drop((output, reader));
        for round in 0..300 {
            let (_reader, output) = pipe()?;
            output.try_write(&huge[..round * 1000])?;
        }
        eventually("all is closed and ended", || usage() == before);
        Ok(())
    });
}

#[test]
fn stalled_pipes_that_are_dropped_together_wait_only_once() {
    alone(|| {
        os::allow_many_handles();
        let pipes: Vec<_> = (0..200).map(|_| pipe().unwrap()).collect();
        for (_, output) in &pipes {
            while output.try_write(&[0; 1 << 16]).is_ok() {}
        }
        let (_readers, outputs): (Vec<_>, Vec<_>) = pipes.into_iter().unzip();
        let start = std::time::Instant::now();
        drop(outputs);
        // With 50 ms for each, it would take 10 seconds.
        assert!(start.elapsed() < ms(5000));
        Ok(())
    });
}

#[test]
fn it_works_again_after_the_idle_life_of_threads() {
    alone(|| {
        let threads = os::thread_count();
        let (reader, mut output) = pipe()?;
        output.write_all(b"a")?;
        thread::sleep(ms(200));
        eventually("it has no thread", || os::thread_count() == threads);
        output.write_all(b"b")?;
        drop(output);
        assert_eq!(read_all(reader)?, b"ab");
        Ok(())
    });
}

#[test]
fn it_takes_part_in_a_wait_for_all_and_a_wait_that_has_lapsed_goes_on() -> Result {
    let _watchdog = watchdog();
    let (mut reader, output) = pipe()?;
    let jobs = Semaphore::new(1, 1)?;
    let task = Task::new();
    let both = [output.handle(), jobs.handle()];
    let mut bytes = vec![0; fill_pipe(&output)];
    assert!(wait_for_all_handles(&both, ms(5))?.is_none());
    let mut wait = task.start(output.wait_async(None));
    reader.read_exact(&mut bytes)?;
    task.await_wake();
    assert!(wait_for_all_handles(&both, None)?.is_some() && drain(&jobs) == 0);
    fill_pipe(&output);
    assert!(task.poll(&mut wait).is_pending() && !wait.cancel()?);
    Ok(())
}

#[test]
fn anything_but_a_writing_end_is_refused() -> Result {
    let null = File::options().write(true).open(os::NULL_DEVICE)?;
    for file in [null, File::open(std::env::current_exe()?)?] {
        assert_error(OutputPipe::new(file), ErrorKind::Unsupported, &["not a", "pipe"]);
    }
    let (reader, _writer) = io::pipe()?;
    match OutputPipe::new(reader) {
        // Its pipes are two-way.
        output if cfg!(target_os = "freebsd") => assert!(output?.wait(ZERO)?),
        output => assert_error(output, ErrorKind::PermissionDenied, &["writing"]),
    }
    Ok(())
}

#[cfg(any(feature = "futures", feature = "tokio"))]
macro_rules! async_tests {
    ($module:ident, $extension:path, $close:ident) => {
        mod $module {
            use $extension as Async;

            use super::{ErrorKind, Input, OutputPipe, Stdio, Waitable, pipe, read_all, thread};
            use crate::support::*;

            #[test]
            fn a_write_that_is_cancelled_sends_nothing() -> Result {
                let _watchdog = watchdog();
                let (reader, mut output) = pipe()?;
                let task = Task::new();
                let bytes = pattern(1 << 20);
                let filled = fill_pipe(&output);
                drop(task.start(Box::pin(Async::write(&mut output, b"never"))));
                assert_eq!(block_on(Async::write(&mut output, b""))?, 0);
                let all = thread::spawn(|| read_all(reader));
                task.await_wake();
                block_on(Async::flush(&mut output))?;
                task.poll_or_finish(Box::pin(Async::write_all(&mut output, &bytes)))?;
                drop(output);
                assert!(all.join().unwrap()?[filled..] == bytes);
                Ok(())
            }

            #[test]
            fn closing_lets_go_of_the_pipe() {
                alone(|| {
                    let (reader, mut output) = pipe()?;
                    let task = Task::new();
                    let mut input = Input::new(reader)?;
                    let mut clone = output.clone();
                    let set = set_of(&[&output]);
                    let mut bytes = vec![0; fill_pipe(&output)];
                    drop(task.start(Box::pin(Async::write(&mut output, b"never"))));
                    let read = || std::io::Read::read_exact(&mut input, &mut bytes);
                    during(read, || block_on(Async::$close(&mut output)))?;

                    assert_signaled(output.handle());
                    assert_error(output.try_write(b"x"), ErrorKind::BrokenPipe, &["shut down"]);
                    assert_error(
                        block_on(Async::write(&mut output, b"x")),
                        ErrorKind::BrokenPipe,
                        &[],
                    );
                    block_on(Async::flush(&mut output))?;
                    block_on(Async::$close(&mut output))?;

                    block_on(Async::write_all(&mut clone, b"last"))?;
                    block_on(Async::$close(&mut clone))?;
                    assert_eq!((input.try_read(&mut [0; 9])?, input.wait(ms(20))?), (4, false));
                    drop(set);
                    assert_eq!((input.wait(ZERO)?, input.try_read(&mut [0])?), (true, 0));
                    Ok(())
                });
            }

            #[test]
            fn closing_ends_a_childs_input_and_never_a_standard_stream() -> Result {
                let _watchdog = watchdog();
                let mut child =
                    child(&["echo"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
                let mut stdin = OutputPipe::new(child.stdin.take().unwrap())?;
                block_on(Async::write_all(&mut stdin, b"hello"))?;
                block_on(Async::$close(&mut stdin))?;
                assert_eq!(child.wait_with_output()?.stdout, b"hello");

                let mut stderr = OutputPipe::stderr()?;
                block_on(Async::$close(&mut stderr))?;
                assert_error(stderr.try_write(b" "), ErrorKind::BrokenPipe, &[]);
                std::io::Write::write_all(&mut OutputPipe::stderr()?, b" ")
            }

            #[test]
            fn a_flush_waits_for_earlier_bytes_and_for_no_later_ones() -> Result {
                let _watchdog = watchdog();
                let (reader, mut output) = pipe()?;
                let task = Task::new();
                let mut input = Input::new(reader)?;
                let clone = output.clone();
                let mut drain = |count| std::io::Read::read_exact(&mut input, &mut vec![0; count]);
                let filled = fill_pipe(&clone);
                let mut flush = Box::pin(Async::flush(&mut output));
                let is_pending = task.poll(&mut flush).is_pending();
                // Only Windows has bytes that are accepted and not yet in the pipe.
                assert_eq!(is_pending, cfg!(windows));
                drain(filled)?;
                let filled = clone.wait(None).map(|_| fill_pipe(&clone))?;
                if is_pending {
                    task.finish(flush)?;
                }

                // A flush that was cancelled does not stand for one that follows a write.
                let _ = task.poll(&mut Box::pin(Async::flush(&mut output)));
                drain(filled)?;
                output.wait(None).map(|_| fill_pipe(&output))?;
                assert!(!output.wait(ZERO)?);
                assert_eq!(
                    task.poll(&mut Box::pin(Async::flush(&mut output))).is_pending(),
                    is_pending
                );
                Ok(())
            }
        }
    };
}

#[cfg(feature = "futures")]
async_tests!(with_futures, futures_lite::AsyncWriteExt, close);
#[cfg(feature = "tokio")]
async_tests!(with_tokio, tokio::io::AsyncWriteExt, shutdown);
