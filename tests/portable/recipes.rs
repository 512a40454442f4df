//! The recipes that are whole programs in `tests/fixtures`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use waitany::Signal;

use crate::support::*;

#[test]
fn the_docs_show_the_programs_that_are_tested() {
    let docs = include_str!("../../docs/recipes.md");
    assert!(docs.contains(include_str!("../fixtures/lines.rs")));
    assert!(docs.contains(include_str!("../fixtures/full_screen.rs")));
}

#[test]
fn every_whole_line_comes_at_once_and_half_a_line_blocks_no_signal() {
    alone_with(os::private_console, || {
        for ends_by_signal in [true, false] {
            let mut command = example("test_lines");
            let mut child =
                os::spawn_interruptible(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
            let mut input = child.stdin.take().unwrap();
            let output = child.stdout.take().unwrap();
            let mut lines = BufReader::new(output).lines().map(Result::unwrap);
            input.write_all(b"one\ntwo\nq\nhal").unwrap();
            assert_eq!(lines.by_ref().take(3).collect::<Vec<_>>(), ["got one", "got two", "got q"]);
            input.write_all(b"f").unwrap();
            if ends_by_signal {
                std::thread::sleep(ms(100));
                os::send(&child, Signal::Terminate);
                assert_eq!(lines.next(), None);
            } else {
                drop(input);
                assert_eq!(lines.collect::<Vec<_>>(), ["got half"]);
            }
            assert!(child.wait()?.success());
        }
        Ok(())
    });
}
