use std::io::ErrorKind;
use std::process::Stdio;

use waitany::*;

use crate::support::*;

#[test]
fn an_exit_ends_a_wait_and_leaves_the_status_for_the_child() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["await-stdin", "exit=7"]).stdin(Stdio::piped()).spawn()?;
    let followed = Process::from_child(&mut child)?;
    let opened = Process::open(child.id())?;
    assert_eq!((followed.id(), opened.id()), (child.id(), child.id()));
    assert!(!followed.wait(ms(5))? && !opened.wait(ZERO)?);

    let task = Task::new();
    let pending = task.start(opened.wait_async(None));
    drop(child.stdin.take());
    assert!(followed.wait(None)? && task.finish(pending)?);
    assert_eq!(child.wait()?.code(), Some(7));
    assert!(followed.clone().wait(ZERO)? && opened.wait(ZERO)?);
    Ok(())
}

#[test]
fn a_child_can_be_followed_after_it_was_waited_for() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["exit=3"]).spawn()?;
    child.wait()?;
    let process = Process::from_child(&mut child)?;
    assert_eq!((process.id(), process.wait(ZERO)?), (child.id(), true));
    let mut set = WaitSet::new()?;
    set.insert((), &process)?;
    assert_eq!((set.wait(ZERO)?, set.wait(ZERO)?), (Some(()), Some(())));
    assert_eq!(child.wait()?.code(), Some(3));
    Ok(())
}

#[test]
fn a_child_that_has_exited_is_found_while_it_keeps_its_id() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["await-stdin"]).stdin(Stdio::piped()).spawn()?;
    let process = Process::from_child(&mut child)?;
    drop(child.stdin.take());
    assert!(process.wait(None)? && Process::open(child.id())?.wait(ZERO)?);
    child.wait()?;
    let found = Process::open(child.id()).map(drop).map_err(|error| error.kind());
    assert_eq!(found, if cfg!(windows) { Ok(()) } else { Err(ErrorKind::NotFound) });
    Ok(())
}

#[test]
fn an_unknown_id_is_not_found() {
    for id in [0, 0x7FFF_FFF0, u32::MAX] {
        assert_error(Process::open(id), ErrorKind::NotFound, &[&id.to_string()]);
    }
}

#[test]
fn a_childs_last_lines_can_be_read_after_its_exit() -> Result {
    let _watchdog = watchdog();
    let mut child = child(&["say=last"]).stdout(Stdio::piped()).spawn()?;
    let output = Input::new(child.stdout.take().unwrap())?;
    assert!(Process::from_child(&mut child)?.wait(None)?);
    assert_eq!(output.read_line(None)?, Line::Text("last".into()));
    assert_eq!(output.read_line(None)?, Line::End);
    child.wait().map(drop)
}
