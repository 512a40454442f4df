//! Where the crate meets std's traits.

use std::future::{pending, ready};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

use waitany::*;

use crate::support::*;

#[test]
fn an_events_waker_lets_a_future_end_a_blocking_wait() -> Result {
    let _watchdog = watchdog();
    let news = Event::auto_reset()?;
    let (sender, mut receiver) = tokio::sync::oneshot::channel();
    let mut task = Task::new();
    task.waker = news.waker();
    assert!(task.poll(&mut receiver).is_pending() && !news.wait(ZERO)?);
    assert!(during(|| sender.send(7).map_err(|_| ErrorKind::Other.into()), || news.wait(None))?);
    assert_eq!(receiver.try_recv(), Ok(7));
    task.waker.wake_by_ref();
    assert!(news.wait(ZERO)?);
    Ok(())
}

#[test]
fn read_blocks_and_clones_share_one_input() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let mut input = Input::new(reader)?;
    let clone = input.clone();
    assert_eq!((clone.handle(), (&clone).read(&mut [])?), (input.handle(), 0));
    let mut bytes = [0; 2];
    during(|| writer.write_all(b"abone\ntwo"), || input.read_exact(&mut bytes))?;
    assert_eq!(&bytes, b"ab");
    drop(input);
    let finish = move || writer.write_all(b"!\n");
    let lines = during(finish, || BufReader::new(&clone).lines().collect::<Result<Vec<_>>>())?;
    assert_eq!(lines, ["one", "two!"]);
    Ok(())
}

#[test]
fn keys_lists_the_entries() -> Result {
    let mut set = set_of(&manual_events(4));
    set.remove(&1)?;
    let mut keys: Vec<usize> = set.keys().copied().collect();
    keys.sort_unstable();
    assert_eq!(keys, [0, 2, 3]);
    Ok(())
}

#[test]
fn a_borrowed_key_finds_its_entry() -> Result {
    let mut set = WaitSet::<String>::new()?;
    set.insert("tea".into(), &Event::new()?)?;
    assert!(set.contains("tea") && !set.contains("coffee") && !set.remove("coffee")?);
    assert!(set.remove("tea")? && set.is_empty());
    Ok(())
}

#[test]
fn a_token_ends_a_sets_wait_first_and_leaves_its_signal() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 9)?;
    let stop = Event::new()?;
    let task = Task::new();
    let mut set = set_of(&[&semaphore]);
    let mut wait = task.start(set.wait_async(None).cancel_on(stop.wait_async(None)));
    semaphore.release(1)?;
    task.await_wake();
    stop.set()?;
    task.await_wake();
    assert_eq!(block_on(&mut wait)?, None);
    assert_error(block_on(wait), ErrorKind::Other, &["polled again"]);
    assert_eq!(block_on(set.wait_async(None).cancel_on(ready(())))?, None);
    assert_eq!(block_on(set.wait_async(None).cancel_on(pending::<()>()))?, Some(0));
    assert_eq!(set.wait(ZERO)?, None);
    Ok(())
}

#[test]
fn a_handle_can_be_waited_for_alone_and_its_future_borrows_only_the_source() -> Result {
    let _watchdog = watchdog();
    let jobs = Semaphore::new(1, 9)?;
    let task = Task::new();
    assert_eq!((jobs.handle().wait(None)?, jobs.handle().wait(ms(2))?), (true, false));
    let wait = jobs.handle().wait_async(None);
    let wait = task.start(wait);
    jobs.release(2)?;
    assert_eq!((task.finish(wait)?, drain(&jobs)), (true, 1));
    Ok(())
}
