//! Up to 64 entries of a set, which share one kernel wait.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::{io, slice};

use crate::sys::contract::{Finding, Findings, Slot, Turn};
use crate::sys::windows::kernel::Mode;
use crate::sys::windows::wait::blocking::wait;
use crate::sys::windows::wait::list::List;
use crate::sys::windows::wait::object::OwnedObject;
use crate::sys::windows::wait::pool::{Job, Sharing};
use crate::sys::{Deadline, Sleeper, Wakeups, ready_queue};

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) slot: Slot,
    pub(super) turn: Turn,
    /// The engine has a finding about it, and has not dealt with that yet.
    pub(super) is_found: bool,
}

/// How a check learns whether a filtered object is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ask {
    /// One call for the whole group. It can miss a pipe or a socket whose event is not set yet.
    Handles,
    /// Exact, at the cost of a call for each pipe and socket.
    Filters,
}

pub(super) struct Group {
    /// While there is one, the members do not change.
    job: Option<Job>,
    /// In order of turn, because the kernel prefers the first.
    members: Vec<Member>,
    /// In step with `members`, and shared with the job.
    objects: Arc<Vec<OwnedObject>>,
    /// Posts the group's number to the set's ready queue.
    waker: Waker,
    /// Why its last job failed. Serving or removing a member clears this, since that member may
    /// have been the cause.
    failure: Option<io::Error>,
}

impl Group {
    /// When its job finishes, `number` is posted to `ready_queue`.
    pub(super) fn new(number: usize, ready_queue: Arc<ReadyQueue>) -> Self {
        let waker = Arc::new(PostOnWake { number, ready_queue }).into();
        Self { job: None, members: Vec::new(), objects: Arc::default(), waker, failure: None }
    }

    pub(super) fn objects(&self) -> &[OwnedObject] {
        &self.objects
    }

    pub(super) fn owned(&self, slot: Slot) -> &OwnedObject {
        &self.objects[self.place_of(slot)]
    }

    fn place_of(&self, slot: Slot) -> usize {
        let place = self.members.iter().position(|member| member.slot == slot);
        place.expect("an entry is in the group that the watcher has noted for it")
    }

    /// The group must not be armed.
    pub(super) fn add(&mut self, member: Member, owned: OwnedObject) {
        let place = self.members.partition_point(|other| other.turn < member.turn);
        self.members.insert(place, member);
        Arc::make_mut(&mut self.objects).insert(place, owned);
    }

    /// Takes out this member, or else the first. The group must not be armed.
    pub(super) fn take(&mut self, slot: Option<Slot>) -> (Member, OwnedObject) {
        let place = slot.map_or(0, |slot| self.place_of(slot));
        self.failure = None;
        (self.members.remove(place), Arc::make_mut(&mut self.objects).remove(place))
    }

    pub(super) fn is_armed(&self) -> bool {
        self.job.is_some()
    }

    pub(super) fn has_fired(&self) -> bool {
        self.job.as_ref().is_some_and(Job::is_finished)
    }

    /// False until its finding is dealt with, so that a group holds at most one signal.
    pub(super) fn needs_watching(&self) -> bool {
        !self.is_armed() && !self.members.iter().any(|member| member.is_found)
    }

    /// Whether it is armed and can be seen to have no signal, without stopping its waiter.
    pub(super) fn is_plainly_quiet(&self, ask: Ask) -> bool {
        self.takes_nothing()
            && matches!(first_signaled(&self.objects, Deadline::Now, ask), Ok(None))
    }

    pub(super) fn takes_nothing(&self) -> bool {
        self.objects.iter().all(|owned| owned.effect().takes_nothing())
    }

    /// Starts the group's job. If the last one failed and no member was to blame, it returns that
    /// error instead, once. Otherwise a lasting failure would make the set spin.
    pub(super) fn arm(&mut self, sharing: Sharing) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let objects = Arc::clone(&self.objects);
        let waker = Sleeper::task(&self.waker);
        self.job = Some(Job::start(objects, Deadline::Never, waker, sharing)?);
        Ok(())
    }

    pub(super) fn recall(&self) {
        if let Some(job) = &self.job {
            job.recall();
        }
    }

    /// Stops the group's job, and passes on what it found. An error is kept for later: the next
    /// check usually gets it again, and can tell which member caused it.
    ///
    /// While a hint awaits confirming, the group's other members are not watched. So a search that
    /// must miss nothing turns `wants_hint` off, and checks the group itself.
    pub(super) fn disarm(&mut self, wants_hint: bool, found: &mut Findings) {
        match self.job.take().map_or(Ok(None), |mut job| job.stop()) {
            Ok(Some(place)) => {
                let finding = self.finding(place, Finding::Hint);
                if wants_hint || finding == Finding::Taken {
                    self.hand_over(place, Ok(finding), found);
                }
            }
            Ok(None) => {}
            Err(error) => self.failure = Some(error),
        }
    }

    /// Waits on the calling thread for the first member that has a signal. Returns true if one has.
    pub(super) fn wait(
        &mut self,
        until: Deadline,
        ask: Ask,
        found: &mut Findings,
    ) -> io::Result<bool> {
        let (place, result) = match first_signaled(&self.objects, until, ask) {
            Ok(None) => return Ok(false),
            Ok(Some(place)) => (place, Ok(())),
            // The kernel does not say which handle it rejected.
            Err(error) => self.first_that_answers(ask).ok_or(error)?,
        };
        let finding = result.map(|()| self.finding(place, Finding::Seen));
        self.hand_over(place, finding, found);
        Ok(true)
    }

    fn first_that_answers(&self, ask: Ask) -> Option<(usize, io::Result<()>)> {
        self.objects.iter().enumerate().find_map(|(place, owned)| {
            let answer = first_signaled(slice::from_ref(owned), Deadline::Now, ask).transpose()?;
            Some((place, answer.map(drop)))
        })
    }

    fn finding(&self, place: usize, if_nothing_was_taken: Finding) -> Finding {
        let takes_nothing = self.objects[place].effect().takes_nothing();
        if takes_nothing { if_nothing_was_taken } else { Finding::Taken }
    }

    fn hand_over(&mut self, place: usize, finding: io::Result<Finding>, found: &mut Findings) {
        self.members[place].is_found = true;
        found.push((self.members[place].slot, finding));
    }
}

fn first_signaled(objects: &[OwnedObject], until: Deadline, ask: Ask) -> io::Result<Option<usize>> {
    if ask == Ask::Filters {
        return Ok(wait(objects, until)?.map(|winner| winner.index));
    }
    let mut false_alarms = 0_u64;
    let mut is_final_check = until.has_passed();
    loop {
        // Once time is up, leave out those that raised a false alarm, or a flood of them (mouse
        // records, say) would keep the loop going.
        let is_listed = |place: &usize| !is_final_check || false_alarms & 1 << place == 0;
        let mut list = List::new();
        for place in (0..objects.len()).filter(is_listed) {
            list.push(place, objects[place].handle());
        }
        let winner = if list.is_empty() { None } else { list.wait(until, Mode::Any)? };
        match winner.map(|winner| winner.index) {
            Some(place) if !objects[place].object().passes_filter()? => false_alarms |= 1 << place,
            place => return Ok(place),
        }
        is_final_check = until.has_passed();
    }
}

struct PostOnWake {
    number: usize,
    ready_queue: Arc<ReadyQueue>,
}

impl Wake for PostOnWake {
    fn wake(self: Arc<Self>) {
        let mut wakeups = Wakeups::default();
        self.ready_queue.post(self.number, &mut wakeups);
        wakeups.run();
    }
}

pub(super) type ReadyQueue = ready_queue::ReadyQueue<()>;

impl ReadyQueue {
    pub(super) fn post(&self, number: usize, wakeups: &mut Wakeups) {
        self.with(|contents| {
            contents.numbers.push(number);
            wakeups.add(contents.sleeper.take());
        });
    }

    pub(super) fn take_sleeper(&self) -> Option<Sleeper> {
        self.with(|contents| contents.sleeper.take())?
    }
}
