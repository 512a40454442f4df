use std::io::{BufRead, BufReader, ErrorKind::*};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::process::Stdio;

use waitany::win32::*;

use super::foreign::take_and_drop;
use super::foreign_objects;
use crate::support::*;

/// Names are shared with every other test run on the machine.
pub fn unique(name: &str) -> String {
    format!("waitany-{}-{name}", std::process::id())
}

#[test]
fn a_second_process_wakes_the_first() -> Result {
    let _watchdog = watchdog();
    let prefix = unique("wake");
    let task = Task::new();
    let event = create_named_event(format!("{prefix}-up"), ResetMode::Auto)?.into_inner();
    let wait = task.start(event.wait_async(None));
    assert!(example("named_events").args([&prefix, "up"]).status()?.success());
    assert!(task.finish(wait)?);
    Ok(())
}

#[test]
fn the_example_serves_200_names_from_one_task() -> Result {
    let _watchdog = watchdog();
    let prefix = unique("example");
    let mut command = example("named_events");
    // If this test fails, the server must not keep the run's output open.
    let mut server = command.arg(&prefix).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().starts_with("serving"));
    for number in 0..200 {
        open_named_event(format!("{prefix}-{number}"))?.set()?;
        assert_eq!(lines.next().unwrap(), format!("{prefix}-{number} was set"));
    }
    open_named_event(format!("{prefix}-stop"))?.set()?;
    assert!(server.wait()?.success());
    Ok(())
}

#[test]
fn an_existing_event_keeps_its_mode_and_giving_back_follows_that() -> Result {
    let _watchdog = watchdog();
    for (mode, other) in
        [(ResetMode::Manual, ResetMode::Auto), (ResetMode::Auto, ResetMode::Manual)]
    {
        let name = unique(&format!("{mode:?}"));
        let Named::Created(created) = create_named_event(&name, mode)? else { panic!() };
        let Named::Existing(existing) = create_named_event(&name, other)? else { panic!() };
        for event in [&created, &existing, &open_named_event(&name)?] {
            assert_eq!(
                foreign_objects::flags(event.as_handle().as_raw_handle()),
                Some(0),
                "it is not inherited"
            );
            take_and_drop(event, || event.set(), || created.reset())?;
            assert_eq!(created.wait(ZERO)?, mode == ResetMode::Auto);
            created.set()?;
            assert!(event.wait(ZERO)?);
            assert_eq!(event.wait(ZERO)?, mode == ResetMode::Manual);
            event.reset()?;
        }
    }
    Ok(())
}

#[test]
fn an_existing_semaphore_keeps_its_counts() -> Result {
    let name = unique("counts");
    let Named::Created(created) = create_named_semaphore(&name, 1, 3)? else { panic!() };
    let Named::Existing(existing) = create_named_semaphore(&name, 9, 9)? else { panic!() };
    assert_eq!((existing.release(1)?, open_named_semaphore(&name)?.release(1)?), (1, 2));
    assert_os_error(existing.release(1), 298);
    assert_eq!(drain(&created), 3);
    assert_error(create_named_semaphore(&name, 2, 1), InvalidInput, &["initial"]);
    Ok(())
}

#[test]
fn names_in_any_script_and_up_to_the_limit_work() -> Result {
    let longest = format!("{:x<259}", unique("long"));
    for name in [unique("событие-事件-😀"), format!("Local\\{}", unique("local")), longest]
    {
        let event = create_named_event(&name, ResetMode::Manual)?.into_inner();
        open_named_event(&name)?.set()?;
        assert!(event.wait(ZERO)?);
    }
    Ok(())
}

#[test]
fn bad_names_are_refused_with_their_cause() -> Result {
    fn open_to_all() -> Result<Security> {
        Security::from_sddl("D:(A;;GA;;;WD)")
    }
    let calls: [fn(&str) -> Result; 9] = [
        |name| open_to_all()?.create_named_event(name, ResetMode::Auto).map(drop),
        |name| create_named_event(name, ResetMode::Auto).map(drop),
        |name| open_named_event(name).map(drop),
        |name| create_named_semaphore(name, 0, 1).map(drop),
        |name| open_named_semaphore(name).map(drop),
        |name| open_to_all()?.create_named_semaphore(name, 0, 1).map(drop),
        |name| create_named_mutex(name).map(drop),
        |name| open_named_mutex(name).map(drop),
        |name| open_to_all()?.create_named_mutex(name).map(drop),
    ];
    let names = [unique("a-semaphore"), unique("an-event")];
    let semaphore = create_named_semaphore(&names[0], 1, 1)?.into_inner();
    let _event = create_named_event(&names[1], ResetMode::Auto)?;
    for (number, call) in calls.into_iter().enumerate() {
        assert_error(call(""), InvalidInput, &["empty"]);
        assert_error(call(&"x".repeat(260)), InvalidInput, &["too long", "259"]);
        assert_error(call("a\0b"), InvalidInput, &["NUL"]);
        for path in [r"C:\app\lock", r"app\lock", r"Global\app\lock", r"\\server\share"] {
            assert_error(call(path), InvalidInput, &["backslash", path]);
        }
        let taken = &names[usize::from(number >= 3)];
        assert_error(call(taken), InvalidInput, &["another kind", taken]);
    }
    assert_error(open_named_event(unique("missing")), NotFound, &[]);
    assert_error(open_named_mutex(unique("missing")), NotFound, &[]);
    for namespace in ["Global", "Local", r"Session\4000"] {
        assert_error(
            open_named_mutex(format!(r"{namespace}\{}", unique("missing"))),
            NotFound,
            &[],
        );
    }
    for namespace in ["Global", "Local"] {
        let name = format!(r"{namespace}\{}", unique("in-a-namespace"));
        let _mutex = create_named_mutex(&name)?;
        open_named_mutex(&name)?;
    }
    assert_os_error(open_named_semaphore(unique("missing")), 2);
    assert_eq!(drain(&semaphore), 1);
    Ok(())
}
