//! The full-screen recipe, on a real pty.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::support::*;

fn takes_every_key_and_never_spins(program: &str, is_redirected: bool, paste: usize) -> Result {
    let (mut keyboard, terminal) = os::pty()?;
    let mut command = example(program);
    command.stdin(if is_redirected { Stdio::null() } else { terminal.try_clone()?.into() });
    let take_terminal = move || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(&terminal)?)
    };
    let mut app = unsafe { command.pre_exec(take_terminal) }.stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(app.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut await_lines = |count, words| {
        assert_eq!(lines.by_ref().filter(|line| line.contains(words)).take(count).count(), count);
    };
    await_lines(1, "frame");
    let before = os::cpu_time(&app);
    std::thread::scope(|scope| {
        scope.spawn(|| (&keyboard).write_all(&vec![b'k'; paste]).unwrap());
        await_lines(paste, "Char('k')");
    });
    await_lines(30, "frame");
    let used = os::cpu_time(&app) - before;
    // An app that waits on the wrong descriptor still gets its keys, but only one for each frame.
    let comes_before_a_frame = |_| {
        std::thread::sleep(ms(20));
        keyboard.write_all(b"j").unwrap();
        let earlier = lines.by_ref().take_while(|line| !line.contains("Char('j')"));
        earlier.filter(|line| line.contains("frame")).count() == 0
    };
    // The first key follows a frame that has been read already.
    assert!((0..50).map(comes_before_a_frame).skip(1).any(|came| came), "no key woke it");
    keyboard.write_all(b"\x1b")?;
    lines.for_each(drop);
    assert!(app.wait()?.success());
    assert!(used < ms(1500), "it has spun");
    Ok(())
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "crossterm's kqueue refuses /dev/tty")]
fn with_standard_input_redirected() {
    alone(|| takes_every_key_and_never_spins("test_full_screen", true, 3));
}

#[test]
fn with_a_long_paste() {
    // Only Linux and FreeBSD are known to tell crossterm of the rest.
    let paste = if cfg!(target_os = "macos") { 1000 } else { 3000 };
    alone(move || takes_every_key_and_never_spins("test_full_screen", false, paste));
}

#[test]
fn with_crossterms_feature_use_dev_tty() {
    alone(|| takes_every_key_and_never_spins("test_full_screen_dev_tty", true, 3000));
}
