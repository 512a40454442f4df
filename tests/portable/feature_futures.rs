use std::io::{self, Write};

use futures_lite::{AsyncReadExt, StreamExt};
use waitany::*;

use crate::support::*;

#[test]
fn a_set_is_a_stream_that_never_ends() -> Result {
    let _watchdog = watchdog();
    let jobs = semaphores(2, 1);
    let task = Task::new();
    let mut set = set_of(&jobs);
    assert_eq!(block_on((&mut set).take(2).try_collect::<_, _, Vec<_>>())?, [0, 1]);
    let next = task.start(set.next());
    jobs[1].release(1)?;
    assert_eq!(task.finish(next).unwrap()?, 1);
    assert!(task.poll(&mut WaitSet::<u8>::new()?.next()).is_pending());
    Ok(())
}

#[test]
fn an_input_goes_on_watching_after_pending_and_each_clone_has_its_waker() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let mut input = Input::new(reader)?;
    let mut clone = input.clone();
    let tasks = [Task::new(), Task::new()];
    let mut bytes = [0; 8];
    assert_eq!(block_on(input.read(&mut []))?, 0);
    drop(tasks[0].start(input.read(&mut bytes)));
    drop(tasks[1].start(clone.read(&mut bytes)));
    writer.write_all(b"abc")?;
    tasks.iter().for_each(Task::await_wake);
    assert_eq!(block_on(input.read(&mut bytes))?, 3);

    let second = tasks[1].start(clone.read(&mut bytes));
    drop(writer);
    assert_eq!(tasks[1].finish(second)?, 0);
    assert!(!tasks[0].is_woken_within(ms(20)), "its read was over");
    Ok(())
}
