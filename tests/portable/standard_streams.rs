//! `OutputPipe::stdout` and `stderr`, in real children.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{Child, Stdio};

use waitany::*;

use crate::support::*;

/// What the child's `emit-through` writes.
fn emitted() -> Vec<u8> {
    (0..100_000).flat_map(|number| format!("{number}é\n").into_bytes()).collect()
}

/// Each kind of stream that has a reader: our end, and the child's.
fn streams() -> Result<Vec<(Box<dyn Read>, Stdio)>> {
    let all = streams_that_stall_quietly()?.into_iter();
    #[cfg(windows)]
    let all = all.chain([os::socket_stream()?]);
    Ok(all.collect())
}

/// Under Wine, even std's own write to a full socket uses CPU.
#[clippy::msrv = "1.87"]
fn streams_that_stall_quietly() -> Result<Vec<(Box<dyn Read>, Stdio)>> {
    let (reader, writer) = io::pipe()?;
    let mut all: Vec<(Box<dyn Read>, Stdio)> = vec![(Box::new(reader), writer.into())];
    all.extend(os::other_streams()?);
    Ok(all)
}

fn start(steps: &[&str], stdout: Stdio) -> Result<Child> {
    child(steps).stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn()
}

fn first_complaint(child: &mut Child) -> Result<String> {
    BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap()
}

// Some run alone, because another test's child could hold a copy of a stream's end for a moment.

#[test]
fn every_byte_arrives_in_order_although_the_reader_stalls() {
    alone(|| {
        for (mut reader, stream) in streams()? {
            let mut child = start(&["emit-through=stdout", "await-stdin"], stream)?;
            std::thread::sleep(ms(300));
            let mut bytes = vec![0; emitted().len()];
            reader.read_exact(&mut bytes)?;
            assert!(bytes == emitted() && child.wait()?.success());
        }
        Ok(())
    });
}

#[test]
fn standard_error_a_file_and_the_null_device_take_it_all() -> Result {
    let _watchdog = watchdog();
    let output = child(&["emit-through=stderr", "say=apart"]).output()?;
    assert!(output.stderr == emitted() && output.stdout == b"apart\n" && output.status.success());

    let path = std::env::temp_dir().join(format!("waitany-stdout-{}", std::process::id()));
    for stream in [File::create(&path)?.into(), Stdio::null()] {
        assert!(
            start(&["say=before", "emit-through=stdout", "say=after"], stream)?.wait()?.success()
        );
    }
    assert!(fs::read(&path)? == [&b"before\n"[..], &emitted(), b"after\n"].concat());
    fs::remove_file(path)
}

#[test]
fn a_reader_that_has_stalled_costs_no_cpu_and_holds_up_no_exit() {
    alone(|| {
        for ending in ["mumble=", "exit=0"] {
            for (_reader, stream) in streams_that_stall_quietly()? {
                let mut child = start(&["overfill-stdout", "idle-for=500", ending], stream)?;
                assert_eq!(first_complaint(&mut child)?, "stalled");
                assert!(child.wait()?.success());
            }
        }
        Ok(())
    });
}

#[test]
fn a_reader_that_leaves_is_a_broken_pipe_for_every_value() {
    alone(|| {
        for (mut reader, stream) in streams()? {
            let mut child = start(&["write-until-it-fails"], stream)?;
            reader.read_exact(&mut [0; 9])?;
            drop(reader);
            if !Process::from_child(&mut child)?.wait(GENEROUS)? {
                child.kill()?;
                panic!(
                    "a write stayed blocked after its reader had closed; \
                     gVisor never ends such a write to a terminal"
                );
            }
            assert_eq!(first_complaint(&mut child)?, "BrokenPipe");
            assert!(child.wait()?.success());
        }
        Ok(())
    });
}

#[test]
fn a_missing_stream_accepts_everything() {
    alone(|| {
        os::close_stdout();
        let mut stdout = OutputPipe::stdout()?;
        stdout.write_all(&[b'\n'; 1 << 17]).and_then(|()| stdout.flush())?;
        assert_signaled(stdout.handle());
        Ok(())
    });
}

#[test]
fn under_stds_lock_it_holds_one_long_write_and_every_kind_of_wait_ends_after_that() {
    alone(|| {
        let stdout = OutputPipe::stdout()?;
        let huge = vec![b'.'; 256 << 10];
        for wait in EVERY_WAY {
            let locked = io::stdout().lock();
            let bytes = heap_bytes();
            assert_eq!(stdout.try_write(&huge)?, huge.len());
            assert_error(OutputPipe::stdout()?.try_write(&huge), ErrorKind::WouldBlock, &[]);
            assert!(heap_bytes() < bytes + huge.len() + 4096, "{} bytes", heap_bytes() - bytes);
            assert_not_signaled(stdout.handle());
            std::thread::scope(|scope| {
                let waiter = scope.spawn(|| wait(stdout.handle(), Timeout::INFINITE));
                std::thread::sleep(ms(5));
                drop(locked);
                assert!(waiter.join().unwrap().unwrap());
            });
        }
        assert_eq!(stdout.handle(), OutputPipe::stdout()?.handle());
        assert_ne!(stdout.handle(), OutputPipe::stderr()?.handle());
        Ok(())
    });
}
