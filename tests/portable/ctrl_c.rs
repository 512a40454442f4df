use std::io::{BufRead, BufReader};
use std::process::Stdio;

use waitany::*;

use crate::support::*;

#[test]
fn every_live_catcher_latches_an_interrupt_until_it_is_taken() {
    alone_with(os::private_console, || {
        let (first, second, third) =
            (catch_interrupts()?, catch_interrupts()?, catch_interrupts()?);
        assert_eq!((first.take(), first.wait(ms(2))?), (None, false));
        let (mut set, task) = (set_of(&[&third]), Task::new());
        let pending = task.start(second.wait_async(None));
        os::interrupt_self();
        assert!(first.wait(None)? && task.finish(pending)? && set.wait(None)?.is_some());
        for ctrl_c in [&first, &second, &third] {
            assert!(ctrl_c.wait(ZERO)?);
            assert_eq!((ctrl_c.take(), ctrl_c.take()), (Some(Signal::Interrupt), None));
            assert!(!ctrl_c.wait(ZERO)?);
        }

        // One catcher is enough, and a new one starts clear, even where one was left untaken.
        os::interrupt_self();
        assert!(second.wait(None)? && third.wait(None)? && first.wait(None)?);
        drop((first, second, third));
        let (fourth, fifth, sixth) =
            (catch_interrupts()?, catch_interrupts()?, catch_interrupts()?);
        assert!(!fourth.wait(ZERO)? && !fifth.wait(ZERO)? && !sixth.wait(ZERO)?);
        assert_eq!(set.wait(ZERO)?, Some(0));
        drop((fourth, fifth));
        os::interrupt_self();
        assert!(sixth.wait(None)?);
        Ok(())
    });
}

#[test]
fn catchers_made_one_after_another_use_no_more_handles() {
    alone_with(os::private_console, || {
        drop(catch_interrupts()?);
        let handles = os::handle_count();
        (0..100).try_for_each(|_| catch_interrupts().map(drop))?;
        assert_eq!(os::handle_count(), handles);
        Ok(())
    });
}

#[test]
fn an_interrupt_ends_a_long_wait_and_after_the_drop_the_process() {
    alone_with(os::private_console, || {
        let mut command = child(&["catch-one-interrupt", "await-stdin", "say=survived"]);
        let mut child =
            os::spawn_interruptible(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "waiting");
        os::interrupt(&child);
        assert_eq!(lines.next().unwrap(), "caught Some(Interrupt)");
        os::interrupt(&child);
        assert!(Process::from_child(&mut child)?.wait(GENEROUS)?);
        assert_eq!(lines.next(), None);
        child.wait().map(drop)
    });
}
