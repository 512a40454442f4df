use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Child, Command, Stdio};
use std::thread;

use waitany::win32::*;
use waitany::*;

use super::foreign_objects;
use super::named::unique;
use crate::support::*;

fn spawn(command: &mut Command) -> Result<(Child, impl FnMut() -> String + use<>)> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    Ok((child, move || lines.next().unwrap().unwrap()))
}

fn is_free(mutex: &Mutex) -> bool {
    thread::scope(|scope| scope.spawn(|| mutex.lock(ZERO).unwrap().is_some()).join().unwrap())
}

#[test]
fn it_excludes_a_second_process_and_tells_of_its_owners_death() -> Result {
    let _watchdog = watchdog();
    let name = unique("exclusive");
    let Named::Created(mutex) = create_named_mutex(&name)? else { panic!() };
    let (mut owner, mut line) =
        spawn(&mut child(&[&format!("lock={name}"), "say=locked", "sleep"]))?;
    assert_eq!(line(), "locked");
    assert!(mutex.lock(ms(20))?.is_none());
    assert!(during(|| owner.kill(), || mutex.lock(None))?.unwrap().is_abandoned());
    assert!(!mutex.lock(None)?.unwrap().is_abandoned());
    owner.wait().map(drop)
}

#[test]
fn it_is_recursive_and_a_guard_releases_it() -> Result {
    let _watchdog = watchdog();
    let name = unique("recursive");
    let mutex = create_named_mutex(&name)?.into_inner();
    let Named::Existing(same) = create_named_mutex(&name)? else { panic!() };
    assert!(
        is_free(&mutex)
            && foreign_objects::rights(open_named_mutex(&name)?) == foreign_objects::SYNCHRONIZE
    );
    let outer = mutex.lock(None)?;
    let inner = same.lock(ZERO)?;
    assert!(inner.is_some());
    drop(outer);
    assert!(!is_free(&open_named_mutex(&name)?));
    drop(inner);
    assert!(is_free(&mutex));

    assert!(wait_for_handles(&[mutex.handle()], None)?.is_some() && !is_free(&mutex));
    release_mutex(&mutex)?;
    assert!(is_free(&mutex));
    Ok(())
}

#[test]
fn sets_and_async_waits_refuse_it_without_acquiring_it() -> Result {
    let _watchdog = watchdog();
    for mutex in [
        create_named_mutex(unique("refused"))?.into_inner(),
        Mutex::try_from(foreign_objects::mutex())?,
    ] {
        assert_error(WaitSet::new()?.insert((), &mutex), ErrorKind::Unsupported, &["mutex"]);
        for timeout in [ZERO, Timeout::INFINITE] {
            let wait = wait_for_handles_async(&[mutex.handle()], timeout);
            assert_error(block_on(wait), ErrorKind::Unsupported, &["mutex"]);
        }
        assert!(is_free(&mutex));
    }
    assert_error(
        Mutex::try_from(foreign_objects::event(true)),
        ErrorKind::InvalidInput,
        &["Event", "Mutex"],
    );
    Ok(())
}

#[test]
fn a_second_start_of_the_example_wakes_the_first_even_after_a_kill() -> Result {
    let _watchdog = watchdog();
    let name = unique("single");
    // A client's handles keep the names alive, which must not pass for a running instance.
    let _kept = (
        create_named_mutex(format!("{name}-instance"))?,
        create_named_event(format!("{name}-wake"), ResetMode::Auto)?,
    );
    for _ in 0..2 {
        let (mut first, mut line) = spawn(example("single_instance").arg(&name))?;
        assert_eq!(line(), "running");
        let second = example("single_instance").arg(&name).output()?;
        assert!(second.status.success() && second.stdout.starts_with(b"already running"));
        assert_eq!(line(), "woken by another start");
        first.kill()?;
        first.wait()?;
    }
    Ok(())
}

#[test]
fn a_wait_for_its_handle_acquires_it_even_if_it_was_abandoned() -> Result {
    let _watchdog = watchdog();
    let mutex = create_named_mutex(unique("handle-wait"))?.into_inner();
    std::thread::scope(|scope| scope.spawn(|| mutex.handle().wait(None)).join().unwrap())?;
    assert_error(block_on(mutex.handle().wait_async(None)), std::io::ErrorKind::Unsupported, &[]);
    assert!(mutex.handle().wait(None)?);
    release_mutex(&mutex)
}
