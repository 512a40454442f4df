//! What an `OutputPipe` has accepted when its program ends. The program is
//! `tests/fixtures/writer.rs`.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Instant;

use waitany::*;

use crate::support::*;

/// More than any pipe holds.
const MEBIBYTE: &str = "write=1048576";

fn writer(steps: &[&str]) -> Command {
    let mut command = example("test_writer");
    command.args(steps).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn through_a_child() -> String {
    format!("child={}", child(&[]).get_program().to_str().unwrap())
}

/// Until it has got to its step `say=!`.
fn await_mark(child: &mut Child) -> Result {
    child.stderr.as_mut().unwrap().read_exact(&mut [0])
}

#[track_caller]
fn assert_exits(child: &mut Child, steps: &[&str]) {
    let has_exited = Process::from_child(child).unwrap().wait(GENEROUS).unwrap();
    child.kill().unwrap();
    assert!(has_exited && child.wait().unwrap().success(), "after {steps:?}");
}

#[test]
fn an_awaited_write_arrives_although_main_returns_at_once() -> Result {
    let _watchdog = watchdog();
    for first in ["flush", "stderr", "keep-stds-lock", &through_a_child()].repeat(3) {
        let output = writer(&[first, "write=6"]).output()?;
        let arrived = if first == "stderr" { &output.stderr } else { &output.stdout };
        assert!(output.status.success() && *arrived == pattern(6), "{first}: {output:?}");
    }
    Ok(())
}

#[test]
fn the_exit_waits_for_a_reader_that_starts_late() -> Result {
    let _watchdog = watchdog();
    let firsts = ["flush", "keep-stds-lock", "list-in-a-set", "catch", &through_a_child()];
    let writers = firsts.map(|first| writer(&[first, MEBIBYTE]).spawn().unwrap());
    thread::sleep(ms(3000));
    for (writer, first) in writers.into_iter().zip(&firsts) {
        assert!(writer.wait_with_output()?.stdout == pattern(1 << 20), "after {first:?}");
    }
    Ok(())
}

#[test]
fn giving_up_is_forgotten_once_the_queue_has_run_empty() -> Result {
    let _watchdog = watchdog();
    let steps = [MEBIBYTE, "time-out", "drop-a-flush", "say=!", "flush", MEBIBYTE];
    let mut child = writer(&steps).spawn()?;
    await_mark(&mut child)?;
    child.stdout.as_mut().unwrap().read_exact(&mut vec![0; 1 << 20])?;
    thread::sleep(ms(2500));
    assert!(child.wait_with_output()?.stdout == pattern(1 << 20));
    Ok(())
}

#[test]
fn a_write_arrives_after_a_drop_and_process_exit() -> Result {
    let _watchdog = watchdog();
    for _ in 0..10 {
        let output = writer(&["write=6", "drop-and-exit"]).output()?;
        // On a busy machine, the 50 ms that a drop waits on Windows can run out.
        let has_run_out = cfg!(windows) && output.status.code() == Some(1);
        assert!(output.stdout == pattern(6) || has_run_out, "{output:?}");
    }
    Ok(())
}

#[test]
fn after_each_way_of_giving_up_a_stalled_reader_holds_up_no_exit() -> Result {
    let _watchdog = watchdog();
    let ways: [&[&str]; 10] = [
        &["be-refused"],
        &["time-out"],
        &["time-out-async"],
        &["time-out-all"],
        &["drop-a-wait"],
        &["lose-in-a-list"],
        &["list-in-a-set", "time-out-in-the-set"],
        &["list-in-a-set", "time-out-in-the-set", "exit"],
        &["list-in-a-set", "drop-the-sets-wait"],
        &["drop-a-flush"],
    ];
    let writers = ways.map(|steps| writer(&[MEBIBYTE]).args(steps).spawn().unwrap());
    writers.into_iter().zip(ways).for_each(|(mut child, steps)| assert_exits(&mut child, steps));
    Ok(())
}

#[test]
fn a_request_to_stop_before_or_during_the_exit_ends_it() {
    alone_with(os::private_console, || {
        let all = ["catch", MEBIBYTE, "say=!", "await-signal"];
        for steps in [&all[..], &all[..3]] {
            let mut child = os::spawn_interruptible(&mut writer(steps));
            await_mark(&mut child)?;
            assert!(!Process::from_child(&mut child)?.wait(ms(1500))?);
            os::send(&child, Signal::Interrupt);
            assert_exits(&mut child, steps);
        }
        Ok(())
    });
}

#[test]
fn after_giving_up_the_exit_goes_on_while_the_reader_does() -> Result {
    let _watchdog = watchdog();
    let mut child = writer(&[MEBIBYTE, "time-out", "say=!"]).spawn()?;
    await_mark(&mut child)?;
    let (mut stdout, mut all, mut longest_pause) =
        (child.stdout.take().unwrap(), Vec::new(), ms(0));
    let mut before = Instant::now();
    while (&mut stdout).take(64 << 10).read_to_end(&mut all)? > 0 {
        longest_pause = longest_pause.max(std::mem::replace(&mut before, Instant::now()).elapsed());
        thread::sleep(ms(150));
    }
    assert!(all == pattern(1 << 20) || longest_pause > ms(500), "{} bytes", all.len());
    child.wait().map(drop)
}

#[test]
fn a_stalled_stdout_holds_up_no_separate_stderr() -> Result {
    let _watchdog = watchdog();
    let mut child = writer(&[MEBIBYTE, "stderr", "write=6", "flush", "say=!"]).spawn()?;
    child.stderr.as_mut().unwrap().read_exact(&mut [0; 7])?;
    assert!(child.wait_with_output()?.stdout == pattern(1 << 20));
    Ok(())
}

/// macOS and FreeBSD give all TCP sockets the same identity.
#[test]
#[cfg(unix)]
fn two_sockets_are_separate_streams() -> Result {
    use std::os::fd::OwnedFd;
    let _watchdog = watchdog();
    let ((stalled, stdout), (mut reader, stderr)) = (tcp_pair()?, tcp_pair()?);
    let mut command = writer(&["write=33554432", "stderr", "write=6", "flush"]);
    let mut child = command.stdout(OwnedFd::from(stdout)).stderr(OwnedFd::from(stderr)).spawn()?;
    reader.set_read_timeout(Some(GENEROUS))?;
    let arrived = reader.read_exact(&mut [0; 6]);
    drop(stalled);
    child.wait().and(arrived)
}

#[test]
fn streams_that_are_one_object_keep_the_order_of_the_calls() -> Result {
    let _watchdog = watchdog();
    let (reader, both) = io::pipe()?;
    let mut child = writer(&["in-turn"]).stdout(both.try_clone()?).stderr(both).spawn()?;
    let expected: String = (0..5000).map(|number| format!("{number}\n")).collect();
    assert!(io::read_to_string(reader)? == expected);
    child.wait().map(drop)
}

/// The log is a pipe, since Wine's appends to a file are not atomic.
#[test]
fn threads_and_processes_tear_no_line_of_one_log() -> Result {
    let _watchdog = watchdog();
    let (reader, log) = io::pipe()?;
    let start = move |step| writer(&[step]).stdout(log.try_clone().unwrap()).spawn().unwrap();
    let children = ["lines=a", "lines=b"].map(start);
    let text = io::read_to_string(reader)?;
    assert_eq!(text.lines().filter(|line| line.len() == 8 && line[..2] == line[6..]).count(), 8000);
    children.into_iter().try_for_each(|mut child| child.wait().map(drop))
}

#[test]
#[cfg(unix)]
fn a_forked_childs_exit_writes_nothing() -> Result {
    let _watchdog = watchdog();
    assert_eq!(writer(&["keep-stds-lock", "write=6", "fork"]).output()?.stdout, pattern(6));
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_blocking_write_meets_sigpipe() {
    use std::os::unix::process::ExitStatusExt;
    alone(|| {
        let stream = io::pipe()?.1;
        let status = writer(&["heed-sigpipe", "say=!"]).stderr(stream).status()?;
        assert_eq!(status.signal(), Some(libc::SIGPIPE));

        // macOS would send the signal to another thread.
        if cfg!(not(target_os = "macos")) {
            let stream = io::pipe()?.1;
            let output = writer(&["heed-sigpipe", "write=6", "flush"]).stdout(stream).output()?;
            assert!(String::from_utf8_lossy(&output.stderr).contains("BrokenPipe"), "{output:?}");
        }
        Ok(())
    });
}
