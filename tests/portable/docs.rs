//! The manual: its links, and the programs that it shows.

use std::fs;
use std::path::{Path, PathBuf};

const GUIDE: [&str; 4] = ["platforms", "porting", "promises", "recipes"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// What follows each `start`, up to a closing bracket or a space.
fn targets<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(|rest| rest.split([')', ' ', '\r', '\n']).next().unwrap())
}

/// GitHub and rustdoc make the same anchor of a heading.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&it| it.is_alphanumeric() || it == '-' || it == '_').collect()
}

fn assert_leads_somewhere(from: &Path, target: &str) {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
    let text = fs::read_to_string(path).unwrap_or_else(|_| panic!("{from:?}: no file {target}"));
    let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor_of);
    assert!(anchor.is_empty() || anchors.any(|it| it == anchor), "{from:?}: no heading {target}");
}

#[test]
fn each_link_in_the_repository_leads_to_a_file_and_a_heading() {
    let pages = ["README.md", "CHANGELOG.md"].map(|name| root().join(name));
    for page in files_in(&root().join("docs")).into_iter().chain(pages) {
        let text = fs::read_to_string(&page).unwrap();
        for target in targets(&text, "](").chain(targets(&text, "]: ")) {
            assert_leads_somewhere(&page, target);
        }
    }
}

/// rustdoc checks the module, but not the heading.
#[test]
fn each_link_to_the_guide_leads_to_a_heading() {
    for file in files_in(&root().join("src")) {
        let text = fs::read_to_string(file).unwrap();
        for target in targets(&text, "guide::").filter(|target| target.contains('#')) {
            assert_leads_somewhere(&root().join("docs/any"), &target.replace('#', ".md#"));
        }
    }
}

#[test]
fn each_link_between_the_guides_pages_is_defined_again_for_rustdoc() {
    let guide = include_str!("../../src/guide.rs");
    for name in GUIDE {
        let text = fs::read_to_string(root().join(format!("docs/{name}.md"))).unwrap();
        assert!(targets(&text, "](").all(|target| target.starts_with('#')), "{name}");
        let module = guide.split("{}").find(|it| it.contains(&format!("pub mod {name}"))).unwrap();
        for definition in text.lines().filter(|line| line.starts_with('[') && line.contains("]: "))
        {
            assert!(module.contains(&definition.replace(".md", "")), "{name}: {definition}");
        }
    }
}

#[test]
fn the_readme_shows_the_example_that_is_tested() {
    assert!(include_str!("../../README.md").contains(include_str!("../../examples/first_loop.rs")));
}
