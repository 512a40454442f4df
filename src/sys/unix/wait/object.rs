//! Objects as the waits see them.

use std::hash::{Hash, Hasher};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::{fmt, io};

use super::counter::{Counter, CounterKind};
use super::descriptor::{self, Descriptor};
use super::late_event::LateEvent;
use super::timer::DueTime;
use crate::sys::contract::{AsObject, GiveBack, Object};
use crate::sys::{Direction, Wakeups};

/// A borrowed object.
#[derive(Clone, Copy)]
pub(crate) enum BorrowedObject<'a> {
    Counter(&'a Arc<Counter>),
    LateEvent(&'a Arc<LateEvent>),
    Timer(&'a Arc<DueTime>),
    Descriptor(&'a Arc<Descriptor>, Direction),
    Foreign(BorrowedFd<'a>),
}

#[derive(Clone)]
pub(crate) enum OwnedObject {
    Counter(Arc<Counter>),
    LateEvent(Arc<LateEvent>),
    Timer(Arc<DueTime>),
    Descriptor(Arc<Descriptor>, Direction),
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    InMemory(usize),
    Descriptor(RawFd, Direction),
}

impl<'a> BorrowedObject<'a> {
    pub(crate) fn foreign(fd: BorrowedFd<'a>) -> Self {
        Self::Foreign(fd)
    }

    /// The counter whose queue a wait joins.
    pub(crate) fn counter(self) -> Option<&'a Arc<Counter>> {
        match self {
            Self::Counter(counter) => Some(counter),
            Self::LateEvent(late) => Some(&late.counter),
            Self::Descriptor(descriptor, _) => descriptor.kept.as_ref(),
            Self::Timer(_) | Self::Foreign(_) => None,
        }
    }

    /// Whether nothing but a descriptor can signal it.
    pub(crate) fn is_only_a_descriptor(self) -> bool {
        self.counter().is_none() && self.timer().is_none()
    }

    pub(crate) fn timer(self) -> Option<&'a Arc<DueTime>> {
        if let Self::Timer(timer) = self { Some(timer) } else { None }
    }

    /// The descriptor to watch.
    pub(crate) fn fd(self) -> Option<(BorrowedFd<'a>, Direction)> {
        match self {
            Self::Counter(_) | Self::Timer(_) => None,
            Self::LateEvent(late) => Some((late.trigger.fd()?, Direction::Read)),
            Self::Descriptor(descriptor, direction) => Some((descriptor.as_fd(), direction)),
            Self::Foreign(fd) => Some((fd, Direction::Read)),
        }
    }

    /// Whether its descriptor can be ready while it is not signaled. `confirm` clears that.
    pub(crate) fn has_false_alarms(self) -> bool {
        match self {
            Self::LateEvent(_) => true,
            Self::Descriptor(descriptor, _) => descriptor.filter.is_some(),
            Self::Counter(_) | Self::Timer(_) | Self::Foreign(_) => false,
        }
    }

    fn identity(self) -> Identity {
        match self {
            Self::Counter(counter) => Identity::InMemory(Arc::as_ptr(counter).addr()),
            Self::LateEvent(late) => Self::Counter(&late.counter).identity(),
            Self::Timer(timer) => Identity::InMemory(Arc::as_ptr(timer).addr()),
            Self::Descriptor(descriptor, direction) => {
                Identity::Descriptor(descriptor.as_fd().as_raw_fd(), direction)
            }
            Self::Foreign(fd) => Identity::Descriptor(fd.as_raw_fd(), Direction::Read),
        }
    }
}

impl Object for BorrowedObject<'_> {
    fn to_owned_object(self) -> io::Result<OwnedObject> {
        Ok(match self {
            Self::Counter(counter) => OwnedObject::Counter(Arc::clone(counter)),
            Self::LateEvent(late) => OwnedObject::LateEvent(Arc::clone(late)),
            Self::Timer(timer) => OwnedObject::Timer(Arc::clone(timer)),
            Self::Descriptor(descriptor, direction) => {
                OwnedObject::Descriptor(Arc::clone(descriptor), direction)
            }
            Self::Foreign(fd) => OwnedObject::readable(Descriptor::new(fd.try_clone_to_owned()?)),
        })
    }

    fn confirm(self) -> io::Result<bool> {
        match self {
            Self::Counter(counter) => Ok(counter.try_take()),
            Self::LateEvent(late) => Ok(late.trigger.is_raised(&late.counter)),
            Self::Timer(timer) => Ok(timer.due().has_passed()),
            Self::Descriptor(descriptor, _) if descriptor.holds_answer() => Ok(true),
            Self::Descriptor(descriptor, direction) => match &descriptor.filter {
                Some(filter) => {
                    let mut wakeups = Wakeups::default();
                    let has_answer = filter.has_answer(descriptor.as_fd(), &mut wakeups);
                    wakeups.run();
                    Ok(has_answer)
                }
                None => descriptor::is_ready(descriptor.as_fd(), direction),
            },
            Self::Foreign(fd) => descriptor::is_ready(fd, Direction::Read),
        }
    }

    fn is_taken_atomically(self) -> bool {
        matches!(self, Self::Counter(_))
    }
}

impl OwnedObject {
    pub(crate) fn readable(descriptor: Descriptor) -> Self {
        Self::Descriptor(Arc::new(descriptor), Direction::Read)
    }

    pub(crate) fn always_signaled() -> Self {
        Self::Counter(Counter::new(CounterKind::ManualReset, 1))
    }
}

impl AsObject for OwnedObject {
    fn as_object(&self) -> BorrowedObject<'_> {
        match self {
            Self::Counter(counter) => BorrowedObject::Counter(counter),
            Self::LateEvent(late) => BorrowedObject::LateEvent(late),
            Self::Timer(timer) => BorrowedObject::Timer(timer),
            Self::Descriptor(descriptor, direction) => {
                BorrowedObject::Descriptor(descriptor, *direction)
            }
        }
    }
}

impl GiveBack for OwnedObject {
    fn give_back(&self) -> io::Result<()> {
        self.as_object().counter().map_or(Ok(()), |counter| counter.give_back())
    }
}

impl PartialEq for BorrowedObject<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for BorrowedObject<'_> {}

impl Hash for BorrowedObject<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for BorrowedObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.identity() {
            Identity::InMemory(address) => write!(f, "{address:#x}"),
            Identity::Descriptor(fd, Direction::Read) => write!(f, "fd {fd}"),
            Identity::Descriptor(fd, Direction::Write) => write!(f, "fd {fd}, writable"),
        }
    }
}
