//! Keeping a test from hanging the run, and from disturbing the others.

use std::io::Write;
use std::panic::Location;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, io, thread};

use super::Result;

/// How a test that runs alone exits. Not 0, which a filter that matches no test exits with too.
pub const PASSED: i32 = 42;

/// Ends the process if it lives too long.
pub struct Watchdog(Sender<()>);

#[track_caller]
pub fn watchdog() -> Watchdog {
    let seconds = env::var("WAITANY_WATCHDOG_SECONDS").map_or(240, |text| text.parse().unwrap());
    watchdog_for(Duration::from_secs(seconds))
}

#[track_caller]
pub fn watchdog_for(limit: Duration) -> Watchdog {
    let test = Location::caller();
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln!`, whose output the harness would keep.
            let _ = writeln!(io::stderr(), "the test at {test} hung");
            process::exit(1);
        }
    });
    Watchdog(alive)
}

/// Runs the calling test in a process of its own, with a watchdog. It is for tests that count or
/// change something that the whole process shares.
#[track_caller]
pub fn alone(test: impl FnOnce() -> Result) {
    alone_with(|_| {}, test);
}

#[track_caller]
pub fn alone_with<F: FnOnce() -> Result>(prepare: impl FnOnce(&mut Command), test: F) {
    const MARK: &str = "WAITANY_TEST_IS_ALONE";

    let _watchdog = watchdog();
    if env::var_os(MARK).is_some() {
        test().unwrap();
        process::exit(PASSED);
    }
    let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([path.split_once("::").unwrap().1, "--exact", "--nocapture", "--include-ignored"]);
    prepare(command.env(MARK, "1").stdin(Stdio::null()));
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(PASSED), "{}\n{text}", output.status);
}
