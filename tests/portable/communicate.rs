//! `examples/communicate.rs`, run as a user would.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use crate::support::*;

struct TempFile(PathBuf);

impl TempFile {
    fn with(bytes: &[u8]) -> Result<Self> {
        let path =
            env::temp_dir().join(format!("waitany-{}-{}", std::process::id(), fastrand::u64(..)));
        fs::write(&path, bytes).map(|()| Self(path))
    }

    fn feed(&self, seconds: &str, steps: &[&str]) -> Command {
        let mut command = example("communicate");
        command.arg(seconds).arg(&self.0).arg(child(&[]).get_program()).args(steps);
        command
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[test]
fn it_passes_64_mib_through_a_child_that_echoes() -> Result {
    let _watchdog = watchdog();
    for bytes in [pattern(64 << 20), Vec::new()] {
        let output = TempFile::with(&bytes)?.feed("999", &["echo", "mumble=done"]).output()?;
        assert_eq!(String::from_utf8_lossy(&output.stderr), "done");
        assert!(output.status.success() && output.stdout == bytes);
    }
    Ok(())
}

#[test]
fn it_kills_a_child_that_never_reads_at_the_deadline() -> Result {
    let _watchdog = watchdog();
    let file = TempFile::with(&pattern(1 << 20))?;
    let start = Instant::now();
    let output = file.feed("0.3", &["sleep"]).output()?;
    assert!(!output.status.success() && start.elapsed() >= ms(300));
    assert!(String::from_utf8_lossy(&output.stderr).contains("past the deadline"), "{output:?}");
    Ok(())
}

#[test]
fn it_keeps_the_output_of_a_child_that_exits_halfway() -> Result {
    let _watchdog = watchdog();
    let bytes = pattern(2_000_000);
    let output = TempFile::with(&bytes)?.feed("999", &["echo=1000000", "exit=3"]).output()?;
    assert_eq!((output.status.code(), &*output.stderr), (Some(1), &b""[..]));
    assert!(output.stdout == bytes[..1_000_000]);
    Ok(())
}

#[test]
fn it_stops_when_it_is_told_to() {
    alone_with(os::private_console, || {
        let file = TempFile::with(&pattern(1 << 20))?;
        let started = TempFile::with(b"")?;
        let mut command =
            file.feed("999", &[&format!("write-file={}", started.0.display()), "sleep"]);
        let running = os::spawn_interruptible(command.stderr(Stdio::piped()));
        eventually("its child runs", || fs::read(&started.0).is_ok_and(|text| text == b"x"));
        os::send(&running, waitany::Signal::Interrupt);
        let output = running.wait_with_output()?;
        assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"), "{output:?}");
        Ok(())
    });
}

#[test]
fn it_ends_although_a_grandchild_holds_its_unread_input() -> Result {
    let _watchdog = watchdog();
    let file = TempFile::with(&pattern(1 << 20))?;
    let grandchild = format!("grandchild=await-removal={}", file.0.display());
    let mut command = file.feed("1", &[&grandchild, "sleep"]);
    assert!(!command.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success());
    Ok(())
}
