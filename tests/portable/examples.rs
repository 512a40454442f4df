//! The programs in `examples/`, run as a user would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use waitany::Signal;

use crate::support::*;

fn run(command: &mut Command) -> Result<(bool, String)> {
    let output = command.output()?;
    Ok((
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    ))
}

fn supervisor<'a>(seconds: &str, jobs: impl IntoIterator<Item = &'a [&'a str]>) -> Command {
    let mut command = example("supervisor");
    let program = child(&[]).get_program().to_owned();
    command.arg(seconds);
    for (number, steps) in jobs.into_iter().enumerate() {
        command.args((number > 0).then_some(";")).arg(&program).args(steps);
    }
    command
}

#[test]
fn input_or_cancel_tells_which_came() -> Result {
    let _watchdog = watchdog();
    for (delays, expected) in [
        (["0", "99999"], "input arrived\n"),
        (["99999", "0"], "cancelled\n"),
        (["99999", "99999"], "time ran out\n"),
    ] {
        assert_eq!(run(example("input_or_cancel").args(delays))?, (true, expected.into()));
    }
    Ok(())
}

#[test]
fn prompt_takes_an_answer() -> Result {
    let _watchdog = watchdog();
    for (typed, expected) in [
        ("?\nno\n", "no"),
        ("\u{FEFF}n\r\n", "no"),
        ("Y", "yes"),
        ("\n", "yes (the default)"),
        ("", "yes (the default)"),
    ] {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(typed.as_bytes())?;
        drop(writer);
        let (_, text) = run(example("prompt").arg("999").stdin(reader))?;
        assert_eq!(text.lines().last(), Some(expected), "{text}");
    }
    Ok(())
}

#[test]
fn prompt_counts_down_to_its_default() -> Result {
    let _watchdog = watchdog();
    let (reader, _silent_writer) = io::pipe()?;
    let start = Instant::now();
    let (_, text) = run(example("prompt").arg("2").stdin(reader))?;
    assert!(start.elapsed() >= ms(2000));
    // After a stall of a second, it rightly leaves out a number.
    let text = text.replacen("\rContinue? [Y/n]  1 s ", "", 1);
    assert_eq!(text, "\rContinue? [Y/n]  2 s \nyes (the default)\n");

    let (reader, _silent_writer) = io::pipe()?;
    let start = Instant::now();
    let mut prompt = example("prompt").arg("99").stdin(reader).stdout(Stdio::piped()).spawn()?;
    let mut shown = [0; 2 * "\rContinue? [Y/n] 99 s ".len()];
    prompt.stdout.take().unwrap().read_exact(&mut shown)?;
    let left = String::from_utf8_lossy(&shown).rsplit(' ').nth(2).unwrap().parse::<u64>().unwrap();
    assert!(
        left < 99
            && (99 - left..99 - left + GENEROUS.as_secs()).contains(&start.elapsed().as_secs())
    );
    prompt.kill().and_then(|()| prompt.wait()).map(drop)
}

#[test]
fn supervisor_prefixes_lines_and_reports_exits() -> Result {
    let _watchdog = watchdog();
    let jobs = [&["say=one", "say=two"][..], &["mumble=no newline", "exit=3"]];
    let (succeeded, text) = run(&mut supervisor("999", jobs))?;
    let mut lines: Vec<String> = text.lines().map(|line| line.replace("status", "code")).collect();
    lines.sort();
    let expected = [
        "[0] ended, exit code: 0",
        "[0] one",
        "[0] two",
        "[1] ended, exit code: 3",
        "[1] no newline",
    ];
    assert_eq!((succeeded, lines), (false, expected.map(String::from).to_vec()));
    Ok(())
}

#[test]
fn supervisor_handles_100_children() -> Result {
    let _watchdog = watchdog();
    os::allow_many_handles();
    let (succeeded, text) = run(&mut supervisor("999", [&["say=hello"][..]; 100]))?;
    assert!(succeeded, "{text}");
    assert_eq!(text.lines().count(), 200, "{text}");
    for job in 0..100 {
        assert!(
            text.contains(&format!("[{job}] hello\n")) && text.contains(&format!("[{job}] ended"))
        );
    }
    Ok(())
}

#[test]
fn supervisor_kills_at_the_deadline() -> Result {
    let _watchdog = watchdog();
    let start = Instant::now();
    let (succeeded, text) = run(&mut supervisor("0.3", [&["sleep"][..]]))?;
    assert!(!succeeded && start.elapsed() >= ms(300));
    assert!(text.starts_with("[0] killed: past the deadline\n[0] ended"), "{text}");
    Ok(())
}

#[test]
fn supervisor_names_a_command_that_it_cannot_run() -> Result {
    let _watchdog = watchdog();
    let (succeeded, text) = run(example("supervisor").args(["1", "no-such-program"]))?;
    assert!(!succeeded && text.contains("cannot run no-such-program"), "{text}");
    Ok(())
}

#[test]
fn supervisor_stops_all_on_ctrl_c() {
    alone_with(os::private_console, || {
        // On Windows the children get the interrupt too, so these are ones that outlive it.
        let mut command = supervisor("999", [&["catch-one-interrupt", "sleep"][..]; 3]);
        let mut supervisor = os::spawn_interruptible(command.stdout(Stdio::piped()));
        let mut output = BufReader::new(supervisor.stdout.take().unwrap());
        let mut text = String::new();
        while text.matches("waiting").count() < 3 {
            assert_ne!(output.read_line(&mut text).unwrap(), 0, "{text}");
        }
        os::interrupt(&supervisor);
        output.read_to_string(&mut text).unwrap();
        assert_eq!(
            (text.matches("killed: interrupted").count(), text.matches("ended").count()),
            (3, 3)
        );
        assert!(!supervisor.wait()?.success());
        Ok(())
    });
}

#[test]
fn supervisor_stops_cleanly_on_every_other_shutdown_signal() {
    alone_with(os::private_console, || {
        for signal in [Signal::Quit, Signal::Terminate, Signal::Hangup] {
            let mut command = supervisor("999", [&["say=up", "sleep"][..]]);
            let mut supervisor = os::spawn_interruptible(command.stdout(Stdio::piped()));
            let mut lines =
                BufReader::new(supervisor.stdout.take().unwrap()).lines().map(Result::unwrap);
            assert_eq!(lines.next().unwrap(), "[0] up");
            os::send(&supervisor, signal);
            assert_eq!(lines.next().unwrap(), "[0] killed: told to stop");
            assert!(lines.next().unwrap().starts_with("[0] ended"));
            assert_eq!(supervisor.wait()?.code(), Some(1));
        }
        Ok(())
    });
}

#[test]
fn supervisor_ends_although_a_grandchild_floods_its_output() -> Result {
    let _watchdog = watchdog();
    let mut command = supervisor("0.3", [&["grandchild=flood", "say=up", "sleep"][..]]);
    assert_eq!(command.stdout(Stdio::null()).status()?.code(), Some(1));
    Ok(())
}

#[test]
fn supervisor_heeds_a_second_signal() {
    alone_with(os::private_console, || {
        let mut command = supervisor("999", [&["grandchild=flood", "sleep"][..]]);
        let mut supervisor = os::spawn_interruptible(command.stdout(Stdio::piped()));
        let mut lines =
            BufReader::new(supervisor.stdout.take().unwrap()).lines().map(Result::unwrap);
        for awaited in ["[0] y", "[0] ended"] {
            assert!(lines.any(|line| line.starts_with(awaited)));
            // Windows sends only one `Terminate`.
            os::send(&supervisor, if cfg!(windows) { Signal::Quit } else { Signal::Terminate });
        }
        // It is waiting for us to read meanwhile, so the signal has time to arrive.
        let_threads_fall_asleep();
        assert_eq!(lines.last().unwrap(), "stopped without waiting for more output");
        assert_eq!(supervisor.wait()?.code(), Some(1));
        Ok(())
    });
}

#[test]
fn supervisor_keeps_its_deadline_beside_a_stalled_reader() -> Result {
    let _watchdog = watchdog();
    let start = Instant::now();
    let mut supervisor = supervisor("1", [&["flood"][..]]).stdout(Stdio::piped()).spawn()?;
    assert_eq!(supervisor.wait()?.code(), Some(1));
    assert!(start.elapsed() >= ms(1000));
    Ok(())
}

#[test]
fn supervisor_hears_a_signal_beside_a_stalled_reader() {
    alone_with(os::private_console, || {
        let mut command = supervisor("999", [&["flood"][..]]);
        let mut supervisor = os::spawn_interruptible(command.stdout(Stdio::piped()));
        supervisor.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let_threads_fall_asleep();
        os::send(&supervisor, Signal::Terminate);
        assert_eq!(supervisor.wait()?.code(), Some(1));
        Ok(())
    });
}

#[test]
fn supervisor_ends_quietly_when_its_reader_leaves() {
    // Alone, since another test's child could hold a copy of the reading end for a moment.
    alone(|| {
        let mut command = supervisor("999", [&["flood"][..]]);
        let mut supervisor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        supervisor.stdout.take().unwrap().read_exact(&mut [0])?;
        let output = supervisor.wait_with_output()?;
        assert_eq!((output.status.code(), &*output.stderr), (Some(1), &b""[..]));
        Ok(())
    });
}

#[test]
fn supervisor_loses_no_line_to_a_reader_that_pauses() -> Result {
    let _watchdog = watchdog();
    let supervisor = supervisor("999", [&["say-lines=2500"][..]]).stdout(Stdio::piped()).spawn();
    let mut supervisor = supervisor?;
    let mut stdout = supervisor.stdout.take().unwrap();
    let mut text = String::new();
    // The job ends while most of its last pipeful is unread.
    while (&mut stdout).take(64 << 10).read_to_string(&mut text)? > 0 {
        std::thread::sleep(ms(1200));
    }
    assert_eq!((text.lines().count(), supervisor.wait()?.success()), (2501, true));
    Ok(())
}

#[test]
fn supervisor_passes_on_a_line_that_is_not_utf_8() -> Result {
    let _watchdog = watchdog();
    let (succeeded, text) = run(&mut supervisor("999", [&["emit=129", "say=!", "say=next"][..]]))?;
    assert!(succeeded && text.contains("\u{FFFD}!\n") && text.contains("[0] next\n"), "{text}");
    Ok(())
}

#[test]
fn a_program_that_is_older_than_its_source_is_noticed() -> Result {
    let folder = std::env::temp_dir().join(format!("waitany stale {}", fastrand::u64(..)));
    std::fs::create_dir(&folder)?;
    let [program, old, new] = ["program", "old.rs", "new.rs"].map(|name| folder.join(name));
    let escaped = |path: &std::path::Path| path.to_str().unwrap().replace(' ', "\\ ");
    let rule = format!("{}: {} {}\n", escaped(&program), escaped(&old), escaped(&new));
    std::fs::write(folder.join("program.d"), rule)?;
    let now = std::time::SystemTime::now();
    for (path, age) in [(&old, 30), (&program, 20), (&new, 10)] {
        std::fs::File::create(path)?.set_modified(now - ms(1000 * age))?;
    }
    assert_eq!(newer_source(&program), Some(new));
    std::fs::File::create(&program)?.set_modified(now)?;
    assert_eq!(newer_source(&program), None);
    std::fs::remove_dir_all(folder)
}

#[test]
fn first_loop_serves_lines_and_ticks_until_ctrl_c() {
    alone_with(os::private_console, || {
        let mut command = example("first_loop");
        let mut child =
            os::spawn_interruptible(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut input = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        input.write_all(b"one\nhalf").unwrap();
        assert_eq!(lines.find(|line| line != "tick").unwrap(), "got one");
        assert_eq!(lines.next().unwrap(), "tick");
        os::send(&child, Signal::Interrupt);
        assert!(lines.all(|line| line == "tick"));
        assert!(child.wait()?.success());
        Ok(())
    });
}
