//! The lines that Up and Down recall. The rules are those of the console host's own history.

use std::collections::VecDeque;

/// The host's default.
const MOST_LINES: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CodePoint {
    pub(super) value: char,
    /// The console shows it and the one before it as one character. Only the echo can find out.
    pub(super) joins: bool,
}

pub(super) struct History {
    /// Oldest first.
    lines: VecDeque<Vec<CodePoint>>,
    /// The index of the line that was added or recalled last.
    current: usize,
    /// A line has been finished since the last Up, so the next Up recalls `current` itself.
    is_fresh: bool,
}

impl History {
    pub(super) const fn new() -> Self {
        Self { lines: VecDeque::new(), current: 0, is_fresh: false }
    }

    /// Adding a line again changes nothing. A wait and the read after it both add theirs.
    pub(super) fn add(&mut self, line: &[CodePoint]) {
        if line.is_empty() {
            return;
        }
        self.is_fresh = true;
        if let Some(last) = self.lines.back_mut().filter(|last| has_same_text(last, line)) {
            // Only a line that was echoed knows which code points join.
            if line.iter().any(|point| point.joins) {
                last.copy_from_slice(line);
            }
            return;
        }
        // After a recalled line is entered unchanged, Down goes on from its old place.
        let mut keeps_place: bool = has_same_text(self.current(), line);
        if self.lines.len() == MOST_LINES {
            self.lines.pop_front();
            keeps_place &= self.current > 0;
            self.current = self.current.saturating_sub(1);
        }
        self.lines.push_back(line.to_vec());
        if !keeps_place {
            self.current = self.lines.len() - 1;
        }
    }

    pub(super) fn current(&self) -> &[CodePoint] {
        self.lines.get(self.current).map_or(&[], Vec::as_slice)
    }

    pub(super) fn older(&mut self) -> Option<&[CodePoint]> {
        if !std::mem::take(&mut self.is_fresh) {
            self.current = self.current.checked_sub(1)?;
        }
        Some(self.current())
    }

    pub(super) fn newer(&mut self) -> Option<&[CodePoint]> {
        if self.current + 1 >= self.lines.len() {
            return None;
        }
        self.current += 1;
        Some(self.current())
    }
}

fn has_same_text(one: &[CodePoint], other: &[CodePoint]) -> bool {
    one.iter().map(|point| point.value).eq(other.iter().map(|point| point.value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(number: u8) -> Vec<CodePoint> {
        vec![CodePoint { value: number.into(), joins: false }]
    }

    #[test]
    fn it_holds_the_last_50_lines_without_repeats_in_a_row_and_adding_twice_is_adding_once() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut once = History::new();
            let mut twice = History::new();
            let mut entered = Vec::new();
            for _ in 0..random.usize(..400) {
                match random.u8(..4) {
                    0 => assert_eq!(once.older(), twice.older(), "seed {seed}"),
                    1 => assert_eq!(once.newer(), twice.newer(), "seed {seed}"),
                    _ => {
                        let new = line(random.u8(..4));
                        once.add(&new);
                        twice.add(&new);
                        twice.add(&new);
                        entered.push(new);
                    }
                }
            }
            once.add(&line(9));
            entered.push(line(9));
            entered.dedup();
            let recalled: Vec<_> = std::iter::from_fn(|| once.older().map(<[_]>::to_vec)).collect();
            assert!(recalled.iter().eq(entered.iter().rev().take(50)), "seed {seed}");
        }
    }
}
