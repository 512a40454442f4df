use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::process::Stdio;
use std::thread;

use waitany::*;

use crate::support::*;

/// Like `EVERY_WAY`, but through the input's own `wait` and `wait_async`.
const WAYS: [fn(&Input, Timeout) -> Result<bool>; 4] = [
    |input, timeout| input.wait(timeout),
    |input, timeout| block_on(input.wait_async(timeout)),
    |input, timeout| Ok(set_of(&[input]).wait(timeout)?.is_some()),
    |input, timeout| Ok(block_on(set_of(&[input]).wait_async(timeout))?.is_some()),
];

#[track_caller]
fn assert_not_ready(input: &Input) {
    for wait in WAYS {
        assert!(!wait(input, ZERO).unwrap() && !wait(input, ms(3).into()).unwrap());
    }
    assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
}

#[track_caller]
fn assert_ready(input: &Input) {
    for wait in WAYS {
        assert!(wait(input, ZERO).unwrap() && wait(input, Timeout::INFINITE).unwrap());
    }
}

fn stdout_of(command: &mut std::process::Command) -> Result<String> {
    let output = command.output()?;
    assert!(output.status.success(), "{output:?}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn a_pipe_is_not_ready_then_ready_then_at_its_end() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        let (reader, mut writer) = io::pipe()?;
        let input = Input::new(reader)?;
        let mut bytes = [0; 8];
        assert_eq!(input.kind(), InputKind::Pipe);
        assert_not_ready(&input);
        assert!(during(|| writer.write_all(b"a"), || wait(&input, Timeout::INFINITE))?);
        assert_ready(&input);
        assert_eq!(input.try_read(&mut [])?, 0);
        assert_eq!((input.try_read(&mut bytes)?, bytes[0]), (1, b'a'));
        assert_not_ready(&input);

        let close = move || {
            drop(writer);
            Ok(())
        };
        assert!(during(close, || wait(&input, Timeout::INFINITE))?);
        for _ in 0..2 {
            assert_eq!(input.try_read(&mut bytes)?, 0);
            assert_ready(&input);
        }
    }
    Ok(())
}

#[test]
fn an_empty_pipe_blocks_no_read_before_or_after_its_data() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let mut bytes = [0; 8];
    let input = Input::new(reader)?;
    assert_error(input.try_read(&mut bytes), io::ErrorKind::WouldBlock, &[]);
    writer.write_all(b"abc")?;
    assert_eq!((input.try_read(&mut bytes)?, &bytes[..3]), (3, &b"abc"[..]));
    assert_error(input.try_read(&mut bytes), io::ErrorKind::WouldBlock, &[]);
    drop(writer);
    assert_eq!(input.try_read(&mut bytes)?, 0);
    Ok(())
}

#[test]
fn data_comes_before_the_end() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(b"abc")?;
    drop(writer);
    let input = Input::new(reader)?;
    let mut bytes = [0; 2];
    assert_eq!([(); 3].map(|()| input.try_read(&mut bytes).unwrap()), [2, 1, 0]);
    Ok(())
}

#[test]
fn a_childs_streams_are_not_ready_then_ready_then_at_their_end() -> Result {
    let _watchdog = watchdog();
    let mut command = child(&["await-stdin", "say=out", "mumble=err", "sleep"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdout = Input::new(child.stdout.take().unwrap())?;
    let stderr = Input::new(child.stderr.take().unwrap())?;
    assert_not_ready(&stdout);
    drop(child.stdin.take());
    for (input, expected) in [(&stdout, &b"out\n"[..]), (&stderr, b"err")] {
        let mut bytes = [0; 8];
        assert!(input.wait(None)?);
        assert_ready(input);
        let count = input.try_read(&mut bytes)?;
        assert_eq!(&bytes[..count], expected);
        assert_not_ready(input);
    }
    assert!(during(|| child.kill(), || block_on(stdout.wait_async(None)))?);
    assert_eq!(stdout.try_read(&mut [0])?, 0);
    assert_ready(&stdout);
    child.wait().map(drop)
}

#[test]
fn a_megabyte_from_a_child_arrives_whole() -> Result {
    let _watchdog = watchdog();
    for (own_pipe, through_set) in [(false, false), (false, true), (true, false), (true, true)] {
        let (reader, writer) = io::pipe()?;
        let stdout = if own_pipe { writer.into() } else { Stdio::piped() };
        let mut child = child(&["emit=1048576"]).stdout(stdout).spawn()?;
        let input = child.stdout.take().map_or_else(|| Input::new(reader), Input::new)?;
        let mut set = through_set.then(|| set_of(&[&input]));
        let mut all = Vec::<u8>::new();
        let mut bytes = [0; 3000];
        loop {
            assert!(match &mut set {
                Some(set) => set.wait(None)?.is_some(),
                None => input.wait(None)?,
            });
            match input.try_read(&mut bytes)? {
                0 => break,
                count => all.extend(&bytes[..count]),
            }
        }
        assert!(all.into_iter().eq((0..1 << 20).map(|n| (n % 251) as u8)));
        child.wait()?;
    }
    Ok(())
}

#[test]
fn after_a_wait_another_reader_gets_every_byte() -> Result {
    let _watchdog = watchdog();
    let (mut reader, mut writer) = io::pipe()?;
    let input = Input::new(reader.try_clone()?)?;
    for wait in WAYS {
        for timeout in [ms(3).into(), Timeout::INFINITE] {
            let mut write = || writer.write_all(b"abc");
            if timeout == Timeout::INFINITE {
                assert!(during(write, || wait(&input, timeout))?);
            } else {
                assert!(!wait(&input, timeout)?);
                write()?;
            }
            let mut bytes = [0; 3];
            reader.read_exact(&mut bytes)?;
            assert_eq!(&bytes, b"abc");
        }
    }
    Ok(())
}

#[test]
fn reading_and_looking_never_block_while_others_wait() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let input = Input::new(reader)?;
    let tasks = [Task::new(), Task::new()];
    for _ in 0..20 {
        let waits = tasks.each_ref().map(|task| task.start(input.wait_async(None)));
        assert_not_ready(&input);
        writer.write_all(b"x")?;
        for (task, wait) in tasks.iter().zip(waits) {
            assert!(task.finish(wait)?);
        }
        assert_eq!(input.try_read(&mut [0; 8])?, 1);
    }
    Ok(())
}

#[test]
fn a_wait_outlives_the_thread_that_started_it() -> Result {
    let _watchdog = watchdog();
    let mut command = child(&["await-stdin", "say=hello"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let input = Input::new(child.stdout.take().unwrap())?;
    let start = || Task::new().start(input.wait_async(None));
    let wait = thread::scope(|scope| scope.spawn(start).join().unwrap());
    let task = Task::new();
    thread::sleep(ms(50));
    let wait = task.start(wait);
    drop(child.stdin.take());
    assert!(task.finish(wait)?);
    assert_eq!(input.try_read(&mut [0; 16])?, 6);
    child.wait().map(drop)
}

#[test]
fn dropping_an_input_closes_its_pipe_at_once() {
    // Alone, because another test's child could hold a copy of the pipe for a moment.
    alone(|| {
        let (reader, mut writer) = io::pipe()?;
        assert_not_ready(&Input::new(reader)?);
        assert_error(writer.write(b"x"), ErrorKind::BrokenPipe, &[]);
        Ok(())
    });
}

#[test]
fn files_and_the_null_device_are_always_ready() -> Result {
    let _watchdog = watchdog();
    let path = std::env::temp_dir().join(format!("waitany-input-{}", std::process::id()));
    fs::write(&path, b"abc")?;
    for (file, kind, length) in [
        (File::open(&path)?, InputKind::File, 3),
        (File::open(os::NULL_DEVICE)?, InputKind::Null, 0),
    ] {
        let input = Input::new(file)?;
        assert_eq!(input.kind(), kind);
        for expected in [length, 0, 0] {
            assert_ready(&input);
            assert_eq!(input.try_read(&mut [0; 8])?, expected);
        }
    }
    fs::remove_file(path)
}

#[test]
fn the_writing_end_of_a_pipe_is_refused() -> Result {
    let (_reader, writer) = io::pipe()?;
    match Input::new(writer) {
        // Its pipes are two-way.
        input if cfg!(target_os = "freebsd") => assert!(!input?.wait(ZERO)?),
        input => assert_error(input, ErrorKind::PermissionDenied, &["reading"]),
    }
    Ok(())
}

#[test]
fn stdin_is_read_to_its_end_without_a_false_wake() -> Result {
    let _watchdog = watchdog();
    assert_eq!(stdout_of(child(&["read-stdin"]).stdin(Stdio::null()))?, "Null \"\"\n");
    let (reader, mut writer) = io::pipe()?;
    let write = move || {
        b"slowly".chunks(2).try_for_each(|pair| {
            thread::sleep(ms(100));
            writer.write_all(pair)
        })
    };
    assert_eq!(
        during(write, || stdout_of(child(&["read-stdin"]).stdin(reader)))?,
        "Pipe \"slowly\"\n"
    );
    Ok(())
}

#[test]
fn a_silent_stdin_does_not_hold_up_exit() -> Result {
    let _watchdog = watchdog();
    let (reader, _silent_writer) = io::pipe()?;
    assert_eq!(stdout_of(child(&["timer-beats-stdin", "say=done"]).stdin(reader))?, "done\n");
    Ok(())
}

#[test]
fn threads_that_race_to_read_stdin_never_block() -> Result {
    let _watchdog = watchdog();
    let mut command = child(&["race-for-stdin"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    for _ in 0..500 {
        stdin.write_all(b"x")?;
        stdout.read_exact(&mut [0])?;
    }
    drop(stdin);
    assert!(child.wait()?.success());
    Ok(())
}
