//! What an `OutputPipe` has accepted when its program ends. The program is
//! `tests/fixtures/writer.rs`.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use waitany::*;

use crate::support::*;

/// Both are more than a pipe holds.
const MEBIBYTE: &str = "write=1048576";
const REPORT: &str = "write=200000";

/// How long a late reader takes to start, as a pager does.
const LATE: Duration = Duration::from_millis(2500);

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

fn exits_within(child: &mut Child, limit: Duration) -> bool {
    Process::from_child(child).unwrap().wait(limit).unwrap()
}

/// Starts the program with both of its outputs on one pipe, as `2>&1` does.
#[clippy::msrv = "1.87"]
fn spawn_on_one_pipe(steps: &[&str]) -> Result<(Child, impl Read + use<>)> {
    let (reader, both) = io::pipe()?;
    let child = writer(steps).stdout(both.try_clone()?).stderr(both).spawn()?;
    Ok((child, reader))
}

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut all = Vec::new();
    reader.read_to_end(&mut all).unwrap();
    all
}

#[track_caller]
fn assert_exits(child: &mut Child, steps: &[&str]) {
    let has_exited = exits_within(child, GENEROUS);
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
fn no_wait_refusal_or_dropped_flush_cuts_the_exit_short() -> Result {
    let _watchdog = watchdog();
    let habits: [&[&str]; 12] = [
        &["be-refused"],
        &["time-out"],
        &["time-out-async"],
        &["time-out-all"],
        &["drop-a-wait"],
        &["disable-a-branch"],
        &["lose-in-a-list"],
        &["list-in-a-set", "time-out-in-the-set"],
        &["list-in-a-set", "lose-in-the-set"],
        &["list-in-a-set", "drop-the-sets-wait"],
        &["drop-a-flush"],
        // Windows runs no hook at `process::exit`.
        if cfg!(windows) { &[] } else { &["time-out", "exit"] },
    ];
    let mut children = habits.map(|it| writer(&[REPORT]).args(it).arg("say=!").spawn().unwrap());
    for (child, steps) in children.iter_mut().zip(habits) {
        if !steps.contains(&"exit") {
            await_mark(child)?;
        }
    }
    thread::sleep(LATE);
    for (child, steps) in children.into_iter().zip(habits) {
        let output = child.wait_with_output()?;
        assert!(output.status.success() && output.stdout == pattern(200_000), "after {steps:?}");
    }
    Ok(())
}

#[test]
fn a_flush_that_is_never_polled_again_cuts_nothing() -> Result {
    let _watchdog = watchdog();
    let mut child = writer(&["forget-a-finished-flush", "say=!"]).spawn()?;
    await_mark(&mut child)?;
    thread::sleep(LATE);
    assert!(child.wait_with_output()?.stdout == [&b"flushed"[..], &pattern(200_000)].concat());
    Ok(())
}

#[test]
fn a_progress_task_on_the_same_pipe_cuts_nothing() -> Result {
    let _watchdog = watchdog();
    let (mut child, reader) = spawn_on_one_pipe(&[REPORT, "show-progress"])?;
    thread::sleep(LATE);
    assert!(read_all(reader).starts_with(&pattern(200_000)) && child.wait()?.success());
    Ok(())
}

#[test]
fn a_ctrl_c_that_was_handled_earlier_cuts_nothing() {
    alone_with(os::private_console, || {
        let steps = ["catch", "say=!", "await-signal", REPORT, "say=!"];
        let mut child = os::spawn_interruptible(&mut writer(&steps));
        await_mark(&mut child)?;
        os::send(&child, Signal::Interrupt);
        await_mark(&mut child)?;
        thread::sleep(LATE);
        let output = child.wait_with_output()?;
        assert!(output.status.success() && output.stdout == pattern(200_000));
        Ok(())
    });
}

#[test]
fn a_summary_after_ctrl_c_reaches_a_slow_reader() {
    alone_with(os::private_console, || {
        let steps = ["catch", "say=!", "await-signal", "write=150000", "sleep=100"];
        let mut child = os::spawn_interruptible(&mut writer(&steps));
        await_mark(&mut child)?;
        os::send(&child, Signal::Interrupt);
        let mut stdout = child.stdout.take().unwrap();
        let mut all = Vec::new();
        // 20 KiB a second, for as long as the program lives.
        while (&mut stdout).take(2048).read_to_end(&mut all)? > 0 {
            exits_within(&mut child, ms(100));
        }
        assert!(all == pattern(150_000) && child.wait()?.success(), "{} bytes", all.len());
        Ok(())
    });
}

#[test]
fn a_write_from_a_later_exit_hook_arrives() -> Result {
    let _watchdog = watchdog();
    let programs: [(&[&str], usize); 4] = [
        (&["write-from-a-later-hook", "write=6"], 6),
        (&["write-from-a-later-hook", "lock-stdout", "write=6"], 6),
        (&["write-from-a-later-hook"], 0),
        (&["write-only-from-a-hook"], 0),
    ];
    let children = programs.map(|(steps, _)| writer(steps).spawn().unwrap());
    thread::sleep(LATE);
    for (child, (steps, early)) in children.into_iter().zip(programs) {
        let output = child.wait_with_output()?;
        let is_whole = output.stdout == [pattern(early), pattern(200_000)].concat();
        assert!(output.status.success() && is_whole, "{steps:?}: {} bytes", output.stdout.len());
    }
    Ok(())
}

#[test]
fn a_thread_that_keeps_writing_holds_up_no_exit() -> Result {
    let _watchdog = watchdog();
    let steps = ["stream-on-a-thread", "sleep=50"];
    assert_exits(&mut writer(&steps).stdout(Stdio::null()).spawn()?, &steps);
    Ok(())
}

#[test]
fn the_error_of_main_comes_after_the_output_on_one_stream() -> Result {
    let _watchdog = watchdog();
    for stream in ["stdout", "stderr"] {
        let mut in_order = 0;
        for _ in 0..20 {
            let (mut child, reader) = spawn_on_one_pipe(&[stream, "write=3000", "fail"])?;
            in_order += usize::from(read_all(reader).starts_with(&pattern(3000)));
            assert_eq!(child.wait()?.code(), Some(1));
        }
        // A drop waits only 50 ms, and a busy machine can keep the writer's thread away for longer.
        assert!(in_order >= 15, "{stream}: {in_order} of 20");
    }
    Ok(())
}

#[test]
fn a_write_arrives_after_a_drop_and_process_exit() -> Result {
    let _watchdog = watchdog();
    for _ in 0..10 {
        let output = writer(&["write=6", "drop-and-exit"]).output()?;
        // On a busy machine, the time that a drop waits on Windows can run out.
        let has_run_out = cfg!(windows) && output.status.code() == Some(1);
        assert!(output.stdout == pattern(6) || has_run_out, "{output:?}");
    }
    Ok(())
}

#[test]
fn an_exit_timeout_ends_each_way_of_leaving_beside_a_stalled_reader() -> Result {
    let _watchdog = watchdog();
    let programs: [&[&str]; 9] = [
        &["exit-timeout=0", MEBIBYTE],
        &["exit-timeout=100", MEBIBYTE],
        &["exit-deadline=100", MEBIBYTE],
        &["exit-timeout=100", MEBIBYTE, "exit"],
        &["exit-timeout=100", "keep-stds-lock", MEBIBYTE],
        &["exit-timeout=100", "lock-stdout", MEBIBYTE, "exit"],
        // It outlives the `OutputPipe` that set it.
        &["clone", "exit-timeout=100", "stdout", MEBIBYTE],
        // The exit has begun by then, or `main` is still blocked.
        &["watchdog=1000", MEBIBYTE],
        &["watchdog=1000", MEBIBYTE, "flush"],
    ];
    let children = programs.map(|steps| writer(steps).spawn().unwrap());
    for (mut child, steps) in children.into_iter().zip(programs) {
        assert_exits(&mut child, steps);
    }
    Ok(())
}

#[test]
fn an_exit_timeout_counts_from_the_start_of_the_exit() -> Result {
    let _watchdog = watchdog();
    let start = Instant::now();
    let steps = ["exit-timeout=700", MEBIBYTE, "sleep=700"];
    assert_exits(&mut writer(&steps).spawn()?, &steps);
    assert!(start.elapsed() >= ms(1400));
    Ok(())
}

#[test]
fn the_timeouts_of_several_pipes_run_side_by_side() -> Result {
    let _watchdog = watchdog();
    // One after another, they would take twice as long as the test allows.
    let pipe = ["unread-pipe", "exit-timeout=1000", "try-write=65536"];
    let steps = [&["exit-timeout=1000", MEBIBYTE][..], &pipe.repeat(60)].concat();
    let start = Instant::now();
    assert_exits(&mut writer(&steps).spawn()?, &pipe);
    assert!(start.elapsed() >= ms(1000));
    Ok(())
}

#[test]
fn the_timeout_of_a_log_cuts_no_report_on_the_same_pipe() -> Result {
    let _watchdog = watchdog();
    let steps = ["stderr", "exit-timeout=0", "write=6", "stdout", REPORT];
    let (mut child, reader) = spawn_on_one_pipe(&steps)?;
    thread::sleep(LATE);
    assert!(read_all(reader) == [pattern(6), pattern(200_000)].concat() && child.wait()?.success());

    // Nor does the report's lack of one hold up the log, once the report is out.
    let steps = ["write=6", "stderr", "exit-timeout=0", MEBIBYTE];
    let (mut child, _stalled) = spawn_on_one_pipe(&steps)?;
    assert_exits(&mut child, &steps);
    Ok(())
}

/// Starts the program, and returns once its exit is waiting for a reader that never comes.
fn spawn_until_its_exit_waits(first_steps: &[&str]) -> Result<Child> {
    let mut child = os::spawn_interruptible(writer(first_steps).args([MEBIBYTE, "say=!"]));
    await_mark(&mut child)?;
    assert!(!exits_within(&mut child, ms(1500)));
    Ok(child)
}

#[track_caller]
fn assert_is_ended_by(mut child: Child, signal: Signal) {
    os::send(&child, signal);
    let has_exited = exits_within(&mut child, GENEROUS);
    child.kill().unwrap();
    let status = child.wait().unwrap();
    assert!(has_exited, "{signal:?} did not end the exit");
    #[cfg(unix)]
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(os::number_of(signal)));
    // Windows returns the first. Wine returns the second.
    #[cfg(windows)]
    assert!([Some(0xC000_013A_u32 as i32), Some(0)].contains(&status.code()), "{status}");
}

#[test]
fn a_shutdown_signal_ends_an_exit_that_is_waiting() {
    alone_with(os::private_console, || {
        // `SIGQUIT` would leave a core file.
        let second = if cfg!(windows) { Signal::Quit } else { Signal::Hangup };
        for signal in [Signal::Interrupt, second] {
            assert_is_ended_by(spawn_until_its_exit_waits(&["catch"])?, signal);
        }
        let child = spawn_until_its_exit_waits(&["keep-catching-on-a-thread"])?;
        assert_is_ended_by(child, Signal::Interrupt);
        Ok(())
    });
}

#[test]
#[cfg(unix)]
fn the_exit_overrides_another_librarys_handler_but_not_an_ignored_signal() {
    alone_with(os::private_console, || {
        assert_is_ended_by(spawn_until_its_exit_waits(&["swallow-sigterm"])?, Signal::Terminate);

        let child = spawn_until_its_exit_waits(&["ignore-sigterm", "catch"])?;
        os::send(&child, Signal::Terminate);
        let output = child.wait_with_output()?;
        assert!(output.status.success() && output.stdout == pattern(1 << 20));
        Ok(())
    });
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
    let (stalled, stdout) = tcp_pair()?;
    let (mut reader, stderr) = tcp_pair()?;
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
    let (mut child, reader) = spawn_on_one_pipe(&["in-turn"])?;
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
