use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::Stdio;

use waitany::*;

use crate::support::*;

const ALL: [Signal; 5] =
    [Signal::Interrupt, Signal::Quit, Signal::Terminate, Signal::Hangup, Signal::Resize];

/// Each needs a process of its own, since on Windows some handlers never return.
fn arrives_everywhere(signal: Signal) -> Result {
    let others: Vec<Signal> = ALL.into_iter().filter(|&other| other != signal).collect();
    let [listed, awaited, in_set] = [(); 3].map(|()| Signals::new(&[signal, signal]).unwrap());
    let deaf = Signals::new(&others)?;
    let idle = Event::new()?;
    let task = Task::new();
    let mut set = set_of(&[deaf.handle(), in_set.handle()]);
    assert_not_signaled(listed.handle());
    let pending = task.start(awaited.wait_async(None));

    let send = || {
        os::send_to_self(signal);
        Ok(())
    };
    std::thread::scope(|scope| {
        let from_set = scope.spawn(|| set.wait(None));
        let first = during(send, || wait_for_handles(&[idle.handle(), listed.handle()], None));
        assert!(first.unwrap().unwrap().is(&listed));
        assert_eq!(from_set.join().unwrap().unwrap(), Some(1));
    });
    assert!(task.finish(pending)?);
    for signals in [listed, awaited, in_set] {
        assert_signaled(signals.handle());
        assert_eq!((signals.clone().take(), signals.take()), (Some(signal), None));
        assert_not_signaled(signals.handle());
    }
    assert_eq!((deaf.take(), set.wait(ZERO)?), (None, None));
    Ok(())
}

#[test]
fn interrupt_arrives_in_a_list_an_async_wait_and_a_set() {
    alone_with(os::private_console, || arrives_everywhere(Signal::Interrupt));
}

#[test]
fn quit_arrives_in_a_list_an_async_wait_and_a_set() {
    alone_with(os::private_console, || arrives_everywhere(Signal::Quit));
}

#[test]
fn terminate_arrives_in_a_list_an_async_wait_and_a_set() {
    alone_with(os::private_console, || arrives_everywhere(Signal::Terminate));
}

#[test]
fn hangup_arrives_in_a_list_an_async_wait_and_a_set() {
    alone_with(os::private_console, || arrives_everywhere(Signal::Hangup));
}

#[test]
fn resize_arrives_in_a_list_an_async_wait_and_a_set() {
    alone_with(os::private_console, || arrives_everywhere(Signal::Resize));
}

#[test]
fn user_signals_arrive_where_the_system_has_them() {
    alone_with(os::private_console, || {
        assert_not_signaled(Signals::new(&[Signal::User1, Signal::User2])?.handle());
        let sent: &[Signal] = if cfg!(unix) { &[Signal::User1, Signal::User2] } else { &[] };
        sent.iter().copied().try_for_each(arrives_everywhere)
    });
}

#[test]
fn repeats_merge_and_it_is_signaled_until_each_kind_is_taken() {
    alone_with(os::private_console, || {
        let signals = Signals::new(&ALL)?;
        let ctrl_c = catch_interrupts()?;
        os::send_to_self(Signal::Resize);
        os::send_to_self(Signal::Resize);
        os::interrupt_self();
        assert!(
            ctrl_c.wait(None)?
                && ctrl_c.take() == Some(Signal::Interrupt)
                && ctrl_c.take().is_none()
        );
        let mut taken = Vec::new();
        while signals.wait(ZERO)? {
            taken.push(signals.take().unwrap());
        }
        assert!(
            taken.len() == 2
                && taken.contains(&Signal::Resize)
                && taken.contains(&Signal::Interrupt)
        );
        assert!(!Signals::new(&ALL)?.wait(ZERO)?, "a new one starts clear");
        Ok(())
    });
}

#[test]
fn one_that_only_a_set_holds_goes_on_catching() {
    alone_with(os::private_console, || {
        let mut set = set_of(&[Signals::shutdown()?]);
        os::interrupt_self();
        assert_eq!(set.wait(None)?, Some(0));
        Ok(())
    });
}

#[test]
fn cleanup_runs_after_each_shutdown_signal() {
    alone_with(os::private_console, || {
        for signal in &ALL[..4] {
            let mut command = child(&["clean-up-on-shutdown", "exit=7"]);
            let mut child = os::spawn_interruptible(command.stdout(Stdio::piped()));
            let mut lines =
                BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
            assert_eq!(lines.next().unwrap(), "waiting");
            os::send(&child, *signal);
            assert_eq!(lines.next().unwrap(), format!("cleaned up after Some({signal:?})"));
            assert_eq!(child.wait()?.code(), Some(7));
        }
        Ok(())
    });
}

#[test]
fn after_the_last_drop_an_interrupt_ends_the_process() {
    alone_with(os::private_console, || {
        let mut command = child(&["clean-up-on-shutdown", "await-stdin", "say=survived"]);
        let mut child =
            os::spawn_interruptible(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        for _ in ["waiting", "cleaned up"] {
            assert!(lines.next().is_some());
            os::send(&child, Signal::Interrupt);
        }
        assert_eq!(lines.next(), None);
        child.wait().map(drop)
    });
}

#[test]
fn a_resize_ends_a_wait_beside_the_terminal_and_loses_no_key() {
    alone_with(os::private_console, || {
        let (input, mut press) = os::terminal();
        let resize = Signals::new(&[Signal::Resize])?;
        let list = [resize.handle(), input.handle()];
        let mut set = set_of(&list);
        let mut waits: [&mut dyn FnMut() -> usize; 3] = [
            &mut || wait_for_handles(&list, None).unwrap().unwrap().index(),
            &mut || block_on(wait_for_handles_async(&list, None)).unwrap().unwrap().index(),
            &mut || set.wait(None).unwrap().unwrap(),
        ];
        for wait in &mut waits {
            let change_size = || {
                os::resize();
                Ok(())
            };
            assert_eq!((during(change_size, &mut *wait), resize.take()), (0, Some(Signal::Resize)));

            press("a");
            os::resize();
            press("b");
            let mut text = Vec::<u8>::new();
            let mut resizes = 0;
            let mut bytes = [0; 8];
            while text.len() < 2 || resizes == 0 {
                match wait() {
                    0 => resizes += usize::from(resize.take().is_some()),
                    _ => text.extend(input.try_read(&mut bytes).map(|count| &bytes[..count])?),
                }
            }
            assert_eq!((&text[..], resizes), (&b"ab"[..], 1));
        }
        Ok(())
    });
}

#[test]
fn an_empty_list_of_signals_is_refused() {
    assert_error(Signals::new(&[]), ErrorKind::InvalidInput, &["empty"]);
}

#[test]
fn each_signal_displays_as_words_of_its_own() {
    let all = [&ALL[..], &[Signal::User1, Signal::User2]].concat();
    let words: Vec<String> = all.iter().map(Signal::to_string).collect();
    assert_eq!(
        words.join(", "),
        "interrupt, quit, terminate, hangup, resize, user signal 1, user signal 2"
    );
    assert_eq!(format!("{:>6}", Signal::Quit), "  quit");
}

#[test]
fn every_live_catcher_latches_an_interrupt_until_it_is_taken() {
    alone_with(os::private_console, || {
        let first = catch_interrupts()?;
        let second = catch_interrupts()?;
        let third = catch_interrupts()?;
        assert_eq!((first.take(), first.wait(ms(2))?), (None, false));
        let mut set = set_of(&[&third]);
        let task = Task::new();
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
        let fourth = catch_interrupts()?;
        let fifth = catch_interrupts()?;
        let sixth = catch_interrupts()?;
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

#[test]
fn a_caught_interrupt_ends_no_wait_that_does_not_list_it() {
    alone_with(os::private_console, || {
        let ctrl_c = Signals::new(&[Signal::Interrupt])?;
        let (reader, mut writer) = std::io::pipe()?;
        let input = Input::new(reader)?;
        let interrupt_and_answer = || {
            os::send_to_self(Signal::Interrupt);
            assert!(ctrl_c.wait(None)?);
            std::thread::sleep(ms(100));
            writer.write_all(b"late\n")
        };
        let line = during(interrupt_and_answer, || input.read_line(None))?;
        assert_eq!(line, Line::Text("late".into()));
        assert_eq!(ctrl_c.take(), Some(Signal::Interrupt));
        Ok(())
    });
}
