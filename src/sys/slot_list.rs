//! A to-do list of small numbers, each on it at most once.

use std::collections::VecDeque;

#[derive(Default)]
pub(crate) struct SlotList {
    order: VecDeque<usize>,
    listed: Vec<bool>,
}

impl SlotList {
    pub(crate) fn push(&mut self, number: usize) {
        if number >= self.listed.len() {
            self.listed.resize(number + 1, false);
        }
        if !self.listed[number] {
            self.listed[number] = true;
            self.order.push_back(number);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|&number| self.listed[number] = false)
    }

    pub(crate) fn len(&self) -> usize {
        self.order.len()
    }
}
