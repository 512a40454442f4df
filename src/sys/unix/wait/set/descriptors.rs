//! A set's descriptors. The poller has each once, however many entries list it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use crate::sys::contract::{Finding, Findings, Slot};
use crate::sys::unix::os::Poller;
use crate::sys::unix::os::terms::{Directions, NEITHER};
use crate::sys::unix::wait::object::BorrowedObject;
use crate::sys::{Deadline, Sleeper};

/// For each direction of one descriptor: its entries, and whether each has false alarms.
type Entries = [BTreeSet<(Slot, bool)>; 2];

#[derive(Default)]
pub(super) struct Descriptors {
    /// Made for the first descriptor.
    poller: Option<Poller>,
    entries: BTreeMap<RawFd, Entries>,
    /// Regular files and the like, which the poller rejects.
    always_ready: BTreeSet<Slot>,
}

impl Descriptors {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn add(&mut self, slot: Slot, object: BorrowedObject<'_>) -> io::Result<()> {
        let Some((fd, direction)) = object.fd() else { return Ok(()) };
        let poller = match &mut self.poller {
            Some(poller) => poller,
            none => none.insert(Poller::new()?),
        };
        let before = self.entries.get(&fd.as_raw_fd()).map_or(NEITHER, wanted);
        let mut after = before;
        after[direction as usize] = true;
        if after != before && !poller.change(fd, before, after)? {
            self.always_ready.insert(slot);
            return Ok(());
        }
        let entries = self.entries.entry(fd.as_raw_fd()).or_default();
        entries[direction as usize].insert((slot, object.has_false_alarms()));
        Ok(())
    }

    pub(super) fn remove(&mut self, slot: Slot, object: BorrowedObject<'_>) {
        self.always_ready.remove(&slot);
        let Some(((fd, direction), poller)) = object.fd().zip(self.poller.as_mut()) else { return };
        let Some(entries) = self.entries.get_mut(&fd.as_raw_fd()) else { return };
        let before = wanted(entries);
        entries[direction as usize].remove(&(slot, object.has_false_alarms()));
        let after = wanted(entries);
        if after != before {
            let _ = poller.change(fd, before, after); // Asking for less needs no resources.
        }
        if after == NEITHER {
            self.entries.remove(&fd.as_raw_fd());
        }
    }

    pub(super) fn collect_always_ready(&self, found: &mut Findings) {
        for &slot in &self.always_ready {
            found.push((slot, Ok(Finding::Seen)));
        }
    }

    /// What ends a `collect` early, if there are descriptors to sleep on.
    pub(super) fn sleeper(&mut self) -> io::Result<Option<Sleeper>> {
        let poller = self.poller.as_mut().filter(|_| !self.entries.is_empty());
        poller.map(|poller| poller.waker().map(Sleeper::own)).transpose()
    }

    /// Finds all that are ready. It can return early with none, as it does if there are none.
    pub(super) fn collect(&mut self, until: Deadline, found: &mut Findings) -> io::Result<()> {
        let Some(poller) = self.poller.as_mut().filter(|_| !self.entries.is_empty()) else {
            return Ok(());
        };
        poller.wait(until, |fd, ready| report(&self.entries[&fd], ready, found))
    }

    /// Finds those that have become ready so recently that `collect` can miss them.
    pub(super) fn collect_late(&self, found: &mut Findings) -> io::Result<()> {
        for (fd, ready) in self.poller.as_ref().map(Poller::late).transpose()?.into_iter().flatten()
        {
            report(&self.entries[&fd], ready, found);
        }
        Ok(())
    }
}

fn report(entries: &Entries, ready: Directions, found: &mut Findings) {
    for (entries, _) in entries.iter().zip(ready).filter(|(_, ready)| *ready) {
        for &(slot, has_false_alarms) in entries {
            found.push((slot, Ok(if has_false_alarms { Finding::Hint } else { Finding::Seen })));
        }
    }
}

fn wanted(entries: &Entries) -> Directions {
    entries.each_ref().map(|entries| !entries.is_empty())
}
