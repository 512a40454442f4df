//! The line that is being edited: its text, its caret, and what each key does to them. There is no
//! I/O here. The rules are those of the console host's own line read.

use std::ops::Range;

use super::history::{CodePoint, History};

/// What a key does to an unfinished line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edit {
    Insert(char),
    Left,
    Right,
    WordLeft,
    WordRight,
    Home,
    End,
    Backspace,
    Delete,
    DeleteWordLeft,
    DeleteToHome,
    DeleteToEnd,
    Clear,
    Older,
    Newer,
}

#[derive(Debug)]
pub(super) struct Line {
    points: Vec<CodePoint>,
    caret: usize,
    /// The index from which the echo is out of date.
    first_change: Option<usize>,
}

impl Line {
    pub(super) const fn new() -> Self {
        Self { points: Vec::new(), caret: 0, first_change: None }
    }

    pub(super) fn points(&self) -> &[CodePoint] {
        &self.points
    }

    pub(super) fn caret(&self) -> usize {
        self.caret
    }

    pub(super) fn text(&self) -> String {
        self.points.iter().map(|point| point.value).collect()
    }

    pub(super) fn characters_after_caret(&self) -> usize {
        characters(&self.points[self.caret..]).count()
    }

    pub(super) fn take_first_change(&mut self) -> Option<usize> {
        self.first_change.take()
    }

    pub(super) fn set_joins(&mut self, index: usize, joins: bool) {
        self.points[index].joins = joins && index > 0;
    }

    /// Whether this edit depends on code points that the echo has not measured. ASCII never joins.
    pub(super) fn needs_echo_before(&self, edit: Edit) -> bool {
        use Edit::{Backspace, Delete, Left, Right, WordRight};
        let unmeasured: &[CodePoint] = self.first_change.map_or(&[], |first| &self.points[first..]);
        matches!(edit, Left | Right | WordRight | Backspace | Delete)
            && unmeasured.iter().any(|point| !point.value.is_ascii())
    }

    pub(super) fn apply(&mut self, edit: Edit, history: &mut History) {
        let caret: usize = self.caret;
        let end: usize = self.points.len();
        match edit {
            Edit::Insert(value) => self.replace(caret..caret, &[CodePoint { value, joins: false }]),
            Edit::Left => self.caret = self.character_left(),
            // At the end of the line, these copy one more character of the earlier line.
            Edit::Right | Edit::WordRight if caret == end => {
                let length: usize = characters(&self.points).count();
                if let Some(next) = characters(history.current()).nth(length) {
                    self.replace(end..end, next);
                }
            }
            Edit::Right => self.caret = self.character_right(),
            Edit::WordLeft => self.caret = self.word_left(),
            Edit::WordRight => self.caret = self.word_right(),
            Edit::Home => self.caret = 0,
            Edit::End => self.caret = end,
            Edit::Backspace => self.replace(self.character_left()..caret, &[]),
            Edit::Delete => self.replace(caret..self.character_right(), &[]),
            Edit::DeleteWordLeft => self.replace(self.word_left()..caret, &[]),
            Edit::DeleteToHome => self.replace(0..caret, &[]),
            Edit::DeleteToEnd => self.replace(caret..end, &[]),
            Edit::Clear => self.replace(0..end, &[]),
            Edit::Older | Edit::Newer => {
                let recalled = if edit == Edit::Older { history.older() } else { history.newer() };
                if let Some(recalled) = recalled {
                    self.replace(0..end, recalled);
                }
            }
        }
    }

    /// Leaves the caret after the new text.
    fn replace(&mut self, range: Range<usize>, new: &[CodePoint]) {
        if range.is_empty() && new.is_empty() {
            return;
        }
        // A character is drawn whole, so the change begins where its character does.
        let first: usize = self.character_start(range.start);
        self.first_change = Some(self.first_change.map_or(first, |earlier| earlier.min(first)));
        self.caret = range.start + new.len();
        self.points.splice(range, new.iter().map(|point| CodePoint { joins: false, ..*point }));
    }

    fn character_start(&self, mut index: usize) -> usize {
        while index > 0 && self.points.get(index).is_some_and(|point| point.joins) {
            index -= 1;
        }
        index
    }

    fn character_left(&self) -> usize {
        self.character_start(self.caret.saturating_sub(1))
    }

    fn character_right(&self) -> usize {
        self.caret + characters(&self.points[self.caret..]).next().map_or(0, <[_]>::len)
    }

    /// Back over any spaces, and then over a word.
    fn word_left(&self) -> usize {
        let before: &[CodePoint] = &self.points[..self.caret];
        let word_end: usize = before.iter().rposition(|point| !is_space(point)).unwrap_or(0);
        before[..word_end].iter().rposition(is_space).map_or(0, |space| space + 1)
    }

    /// Over the rest of a word, and then over any spaces.
    fn word_right(&self) -> usize {
        let after: &[CodePoint] = &self.points[self.caret..];
        let word: usize = after.iter().take_while(|point| !is_space(point)).count();
        let spaces: usize = after[word..].iter().take_while(|point| is_space(point)).count();
        self.caret + word + spaces
    }
}

fn characters(points: &[CodePoint]) -> impl Iterator<Item = &[CodePoint]> {
    points.chunk_by(|_, next| next.joins)
}

fn is_space(point: &CodePoint) -> bool {
    point.value == ' '
}

#[cfg(test)]
mod tests {
    use super::Edit::*;
    use super::*;

    const ACCENT: char = '\u{301}';
    const CHARACTERS: [&str; 6] = ["a", "b", " ", "日", "e\u{301}", "o\u{301}\u{301}"];

    /// Stands in for the echo, on a console where an accent takes no cell.
    fn measure(line: &mut Line) {
        for index in line.take_first_change().unwrap_or(usize::MAX)..line.points.len() {
            line.set_joins(index, line.points[index].value == ACCENT);
        }
    }

    fn apply(line: &mut Line, edit: Edit, history: &mut History) {
        if line.needs_echo_before(edit) {
            measure(line);
        }
        line.apply(edit, history);
    }

    /// The same rules, on two stacks of whole characters.
    #[derive(Default)]
    struct Model {
        before: Vec<&'static str>,
        after: Vec<&'static str>,
    }

    impl Model {
        fn apply(&mut self, edit: Edit) {
            let Self { before, after } = self;
            let pop_while = |from: &mut Vec<&'static str>, spaces: bool| {
                let count = from.iter().rev().take_while(|&&it| (it == " ") == spaces).count();
                from.drain(from.len() - count..).rev().collect::<Vec<_>>()
            };
            match edit {
                Left => after.extend(before.pop()),
                Right => before.extend(after.pop()),
                WordLeft => after.extend([true, false].map(|it| pop_while(before, it)).concat()),
                WordRight => before.extend([false, true].map(|it| pop_while(after, it)).concat()),
                Home => after.extend(before.drain(..).rev()),
                End => before.extend(after.drain(..).rev()),
                Backspace => drop(before.pop()),
                Delete => drop(after.pop()),
                DeleteWordLeft => drop([true, false].map(|it| pop_while(before, it))),
                DeleteToHome => before.clear(),
                DeleteToEnd => after.clear(),
                Clear => *self = Self::default(),
                Insert(_) | Older | Newer => unreachable!(),
            }
        }
    }

    #[test]
    fn random_edits_agree_with_a_model_and_report_every_change() {
        let moves = [Left, Left, Right, WordLeft, WordRight, Home, End];
        let erasers = [Backspace, Delete, DeleteWordLeft, DeleteToHome, DeleteToEnd, Clear];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut line = Line::new();
            let mut model = Model::default();
            let history = &mut History::new();
            for _ in 0..80 {
                measure(&mut line);
                let shown = line.points.clone();
                let edit = match random.u8(..10) {
                    0..6 => None,
                    6..9 => random.choice(moves),
                    _ => random.choice(erasers),
                };
                if let Some(edit) = edit {
                    apply(&mut line, edit, history);
                    model.apply(edit);
                } else {
                    let typed = random.choice(CHARACTERS).unwrap();
                    for value in typed.chars() {
                        apply(&mut line, Insert(value), history);
                    }
                    model.before.push(typed);
                }
                let before = model.before.concat();
                let after: String = model.after.iter().rev().copied().collect();
                assert_eq!(line.text(), format!("{before}{after}"), "seed {seed}");
                assert_eq!(line.caret, before.chars().count(), "seed {seed}");
                match line.first_change {
                    Some(first) => assert_eq!(line.points[..first], shown[..first], "seed {seed}"),
                    None => assert_eq!(line.points, shown, "seed {seed}"),
                }
            }
        }
    }

    #[test]
    fn measuring_only_when_asked_gives_the_same_line_as_measuring_after_every_key() {
        let edits = [Left, Right, WordLeft, WordRight, Home, Backspace, Delete, Older, Newer];
        let typed = ['a', ' ', '日', ACCENT, ACCENT].map(Insert);
        let all = [&edits[..], &typed, &typed].concat();
        for seed in 0..300 {
            let [eager, lazy] = [true, false].map(|is_eager| {
                let mut random = fastrand::Rng::with_seed(seed);
                let history = &mut History::new();
                [(); 4].map(|()| {
                    let mut line = Line::new();
                    for _ in 0..25 {
                        apply(&mut line, *random.choice(&all).unwrap(), history);
                        if is_eager {
                            measure(&mut line);
                        }
                    }
                    measure(&mut line);
                    history.add(line.points());
                    (line.text(), line.caret)
                })
            });
            assert_eq!(eager, lazy, "seed {seed}");
        }
    }
}
