//! Finding the examples and the helper programs, which Cargo builds apart from the tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const REMEDY: &str = "run `cargo build --examples` with the same features, or run all tests";

/// How far below the profile's folder a test program lies depends on Cargo's version.
pub fn example_path(file: &str) -> PathBuf {
    let program = env::current_exe().unwrap();
    let mut places = program.ancestors().map(|folder| folder.join("examples").join(file));
    let found = places.find(|path| path.exists());
    let path = found.unwrap_or_else(|| panic!("{file} is missing: {REMEDY}"));
    if let Some(source) = newer_source(&path) {
        panic!("{file} is older than {}: {REMEDY}", source.display());
    }
    path
}

/// A source file that has changed since the program was built. `cargo test --test NAME` builds no
/// examples, so a test could otherwise pass on old code.
pub fn newer_source(program: &Path) -> Option<PathBuf> {
    // Cargo writes a makefile rule beside each program, which lists all of its source files.
    let rule = fs::read_to_string(program.with_extension("d"));
    let rule = rule.unwrap_or_else(|_| panic!("{program:?} has no list of sources: {REMEDY}"));
    let sources = rule.split_once(": ").unwrap().1.trim_end().replace("\\ ", "\0");
    let changed_at = |path: &Path| fs::metadata(path).and_then(|it| it.modified());
    let built_at = changed_at(program).unwrap();
    let mut paths = sources.split(' ').map(|path| PathBuf::from(path.replace('\0', " ")));
    // Programs that were copied to another machine have no sources there.
    paths.find(|path| changed_at(path).is_ok_and(|time| time > built_at))
}

pub fn example(name: &str) -> Command {
    Command::new(example_path(&format!("{name}{}", env::consts::EXE_SUFFIX)))
}

/// See `tests/fixtures/child.rs` for the arguments.
pub fn child(arguments: &[&str]) -> Command {
    let mut command = example("test_child");
    command.args(arguments);
    command
}
