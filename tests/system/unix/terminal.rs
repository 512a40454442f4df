//! A real pseudo-terminal.

use std::io::{ErrorKind, Read, Write};
use std::process::Stdio;

use rustix::termios::{OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use waitany::*;

use super::descriptors::WAYS;
use crate::support::os::pty;
use crate::support::*;

fn read(input: &Input) -> Result<String> {
    let mut bytes = [0; 64];
    assert!(input.wait(None)?);
    input.try_read(&mut bytes).map(|count| String::from_utf8_lossy(&bytes[..count]).into())
}

#[test]
fn the_terminals_own_mode_applies() -> Result {
    let _watchdog = watchdog();
    let (mut keyboard, mut terminal) = pty()?;
    let input = Input::new(terminal.try_clone()?)?;
    assert_eq!(input.kind(), InputKind::Terminal);
    keyboard.write_all("é😀".as_bytes())?;
    assert!(!input.wait(ms(20))?);
    keyboard.write_all(b"\n\x04")?;
    assert_eq!((read(&input)?, read(&input)?), ("é😀\n".into(), "".into()));
    assert_error(input.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);

    let mut mode = tcgetattr(&terminal)?;
    mode.make_raw();
    tcsetattr(&terminal, OptionalActions::Now, &mode)?;
    keyboard.write_all(b"k")?;
    assert_eq!(read(&input)?, "k");

    assert!(!input.wait(ms(5))?);
    keyboard.write_all(b"abc")?;
    let mut bytes = [0; 3];
    terminal.read_exact(&mut bytes)?;
    assert_eq!(&bytes, b"abc");
    Ok(())
}

#[test]
fn closing_either_side_ends_a_wait_on_the_other() -> Result {
    let _watchdog = watchdog();
    for wait in WAYS {
        let (master, terminal) = pty()?;
        let (other_master, other_terminal) = pty()?;
        for (kept, closed) in [(terminal, master), (other_master, other_terminal)] {
            let input = Input::new(kept)?;
            let close = move || {
                drop(closed);
                Ok(())
            };
            assert!(during(close, || wait(input.handle(), Timeout::INFINITE))?);
            input.discard_typed()?;
            assert_eq!((read(&input)?, read(&input)?), ("".into(), "".into()));
        }
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn another_read_error_is_not_the_end() -> Result {
    // Its first page is not mapped.
    assert_os_error(
        Input::new(std::fs::File::open("/proc/self/mem")?)?.try_read(&mut [0]),
        libc::EIO,
    );
    Ok(())
}

#[test]
fn the_prompt_example_reads_a_terminal() -> Result {
    let _watchdog = watchdog();
    let (mut keyboard, terminal) = pty()?;
    let mut prompt = example("prompt").arg("999").stdin(terminal).stdout(Stdio::piped()).spawn()?;
    prompt.stdout.as_mut().unwrap().read_exact(&mut [0])?;
    keyboard.write_all(b"n")?;
    // A tick must not print over it.
    std::thread::sleep(ms(1500));
    keyboard.write_all(b"\n")?;
    assert_eq!(prompt.wait_with_output()?.stdout, b"Continue? [Y/n] 999 s \nno\n");
    Ok(())
}

#[test]
fn a_raw_terminal_that_wants_more_bytes_blocks_no_read() -> Result {
    let _watchdog = watchdog_for(ms(20_000));
    let (mut keyboard, terminal) = pty()?;
    let mut mode = tcgetattr(&terminal)?;
    mode.make_raw();
    // A read that asks for two would now wait 25 s for the second. On macOS every read waits.
    let tenths = if cfg!(target_os = "macos") { 2 } else { 250 };
    mode.special_codes[SpecialCodeIndex::VMIN] = 2;
    mode.special_codes[SpecialCodeIndex::VTIME] = tenths;
    tcsetattr(&terminal, OptionalActions::Now, &mode)?;
    keyboard.write_all(b"k")?;
    assert_eq!(read(&Input::new(terminal)?)?, "k");
    Ok(())
}

#[test]
fn the_prompt_example_leaves_no_half_answer_behind() -> Result {
    let _watchdog = watchdog();
    let (mut keyboard, terminal) = pty()?;
    keyboard.write_all(b"y")?;
    assert!(example("prompt").arg("1").stdin(terminal.try_clone()?).output()?.status.success());
    keyboard.write_all(b"\n")?;
    assert_eq!(read(&Input::new(terminal)?)?, "\n");
    Ok(())
}
