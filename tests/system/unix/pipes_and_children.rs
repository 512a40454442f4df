//! A supervisor's set, whose pipes and children go into a kqueue on macOS and FreeBSD.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use waitany::*;

use crate::support::*;

pub fn silent_fifo() -> Result<Input> {
    Input::new(os::with_fifo(|path| File::options().read(true).write(true).open(path))?)
}

/// FreeBSD's kqueue reports such a pipe once, and then refuses it.
#[test]
fn a_full_pipe_whose_reader_has_gone_keeps_coming_beside_a_ready_socket() {
    // Alone, so that no other test's child holds the reader for a moment.
    alone(|| {
        for is_gone_before_the_insert in [false, true] {
            let (reader, writer) = io::pipe()?;
            let (near, mut far) = UnixStream::pair()?;
            let pipe = OutputPipe::new(writer)?;
            let socket = Socket::new(near)?;
            fill_pipe(&pipe);
            far.write_all(b"x")?;
            let reader = (!is_gone_before_the_insert).then_some(reader);
            let mut set = set_of(&[pipe.handle(), socket.handle()]);
            if reader.is_some() {
                assert_eq!([set.wait(None)?, set.wait(None)?], [Some(1); 2]);
            }
            drop(reader);
            for round in 0..20 {
                let mut wait = || match round % 3 {
                    0 => set.wait(None),
                    1 => set.wait(ZERO),
                    _ => block_on(set.wait_async(None)),
                };
                assert_eq!(BTreeSet::from([wait()?, wait()?]), [Some(0), Some(1)].into());
            }
            assert!(block_on(pipe.wait_async(None))?);
            set.remove(&0)?;
            assert_eq!([set.wait(None)?, set.wait(None)?], [Some(1); 2]);
        }
        Ok(())
    });
}

#[test]
fn an_awaited_pipe_hears_that_its_reader_has_gone() {
    alone(|| {
        let (reader, writer) = io::pipe()?;
        let pipe = OutputPipe::new(writer)?;
        let task = Task::new();
        fill_pipe(&pipe);
        let wait = task.start(pipe.wait_async(None));
        drop(reader);
        assert!(task.finish(wait)?);
        Ok(())
    });
}

/// On FreeBSD a set's kqueue hears of an exit a moment after `wait` does.
#[test]
fn a_child_that_has_been_waited_for_is_reported_at_once() -> Result {
    let _watchdog = watchdog();
    let mut set = WaitSet::new()?;
    let fifo = silent_fifo()?;
    for round in 0..100 {
        if round == 50 {
            set.insert(1, &fifo)?;
        }
        let mut child = child(&["sleep"]).spawn()?;
        set.insert(0, &Process::from_child(&mut child)?)?;
        assert_eq!(set.wait(ZERO)?, None);
        child.kill()?;
        child.wait()?;
        let found = if round % 2 == 0 { set.wait(ZERO)? } else { block_on(set.wait_async(ZERO))? };
        assert_eq!((found, set.wait(ZERO)?), (Some(0), Some(0)), "round {round}");
        set.remove(&0)?;
    }
    Ok(())
}

#[test]
fn a_pipe_that_is_not_emptied_keeps_coming_and_an_emptied_one_stops() -> Result {
    let _watchdog = watchdog();
    let (reader, mut writer) = io::pipe()?;
    let input = Input::new(reader)?;
    let fifo = silent_fifo()?;
    for mut set in [set_of(&[&input]), set_of(&[&input, &fifo])] {
        writer.write_all(b"abc")?;
        for _ in 0..3 {
            assert_eq!((set.wait(None)?, input.try_read(&mut [0])?), (Some(0), 1));
        }
        assert_eq!((set.wait(ms(5))?, set.wait(ZERO)?), (None, None));
    }
    Ok(())
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_wait_among_many_pipes_and_children_lists_none_of_them() {
    use super::seccomp::{intercept, real};
    alone(|| {
        let (inputs, mut writers): (Vec<Input>, Vec<io::PipeWriter>) = (0..200)
            .map(|_| io::pipe().and_then(|(reader, writer)| Ok((Input::new(reader)?, writer))))
            .collect::<Result<_>>()?;
        let mut set = set_of(&inputs);
        let mut child = child(&["sleep"]).spawn()?;
        (200..220).try_for_each(|key| set.insert(key, &Process::from_child(&mut child)?))?;
        intercept(libc::SYS_pselect6, |arguments @ [end, ..]| match end {
            0..20 => real(libc::SYS_pselect6, arguments),
            _ => -libc::E2BIG as isize,
        });
        let served: Result<Vec<Option<usize>>> = (0..20)
            .map(|at| {
                let key = during(|| writers[at].write_all(b"x"), || set.wait(None))?;
                inputs[at].try_read(&mut [0]).map(|_| key)
            })
            .collect();
        child.kill()?;
        assert_eq!(served?, (0..20).map(Some).collect::<Vec<_>>());
        child.wait().map(drop)
    });
}
