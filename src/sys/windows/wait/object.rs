//! Kernel objects as the waits see them.

use std::hash::{Hash, Hasher};
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use crate::sys::Deadline;
use crate::sys::contract::{AsObject, GiveBack, Object};
use crate::sys::windows::kernel::classify::{
    Effect, Kind, Origin, event_effect, mutex_in_background,
};
use crate::sys::windows::kernel::{self, Mode, Woken, handle};

/// A source whose handle can be signaled without the source being ready, such as a console.
///
/// While it is watched and ready, its handle is signaled or about to be. A wait takes nothing.
pub(crate) trait Filter: AsHandle + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Whether the source is ready now, whatever its handle says.
    fn is_ready(&self) -> io::Result<bool>;

    /// The same, after the handle ended a wait. A false alarm also clears the handle's signal.
    fn is_ready_after_wake(&self) -> io::Result<bool> {
        self.is_ready()
    }

    /// Called before a wait sleeps on the handle, and paired with `unwatch` if it succeeds.
    fn watch(&self) -> io::Result<()> {
        Ok(())
    }

    /// Like `watch`, for one wait of a set, which may not sleep at all.
    fn watch_briefly(&self) -> io::Result<Watched> {
        self.watch().map(|()| Watched::ByHandle)
    }

    fn unwatch(&self) {}

    /// Whether a set is to watch it anew for each wait, as when watching gets in other users' way.
    fn is_watched_per_wait(&self) -> bool {
        false
    }
}

/// How a set finds out that a source was ready when its wait began.
#[derive(PartialEq, Eq)]
pub(crate) enum Watched {
    /// If it is ready, its handle is signaled by now.
    ByHandle,
    /// It may be ready although its handle is not signaled.
    AskFilter,
}

pub(crate) enum Inner {
    Plain { handle: OwnedHandle, effect: Effect, origin: Origin },
    Filtered(Arc<dyn Filter>),
}

/// An owned reference to an object. Clones share the handle.
#[derive(Clone)]
pub(crate) struct OwnedObject(Arc<Inner>);

impl OwnedObject {
    pub(crate) fn plain(handle: OwnedHandle, effect: Effect, origin: Origin) -> Self {
        Self(Arc::new(Inner::Plain { handle, effect, origin }))
    }

    pub(crate) fn filtered(filter: Arc<dyn Filter>) -> Self {
        Self(Arc::new(Inner::Filtered(filter)))
    }

    pub(crate) fn object(&self) -> BorrowedObject<'_> {
        BorrowedObject { handle: self.handle(), source: Some(self) }
    }

    pub(crate) fn handle(&self) -> BorrowedHandle<'_> {
        match &*self.0 {
            Inner::Plain { handle, .. } => handle.as_handle(),
            Inner::Filtered(filter) => filter.as_handle(),
        }
    }

    /// The handle itself if nothing shares it, and otherwise a duplicate.
    pub(crate) fn into_handle(self) -> io::Result<OwnedHandle> {
        match Arc::try_unwrap(self.0) {
            // Loom's model of the kernel gives `Inner` a destructor.
            #[cfg(not(all(test, loom)))]
            Ok(Inner::Plain { handle, .. }) => Ok(handle),
            other => {
                Self(other.map_or_else(|shared| shared, Arc::new)).handle().try_clone_to_owned()
            }
        }
    }

    pub(crate) fn effect(&self) -> Effect {
        if let Inner::Plain { effect, .. } = *self.0 { effect } else { Effect::NothingButCanLapse }
    }

    pub(crate) fn filter(&self) -> Option<&dyn Filter> {
        if let Inner::Filtered(filter) = &*self.0 { Some(&**filter) } else { None }
    }
}

impl AsObject for OwnedObject {
    fn as_object(&self) -> BorrowedObject<'_> {
        self.object()
    }
}

impl GiveBack for OwnedObject {
    fn give_back(&self) -> io::Result<()> {
        let effect = match self.effect() {
            Effect::MayResetEvent => event_effect(self.handle()),
            known => known,
        };
        match effect {
            Effect::ResetsEvent => kernel::set_event(self.handle()),
            Effect::TakesCount => kernel::release_semaphore(self.handle(), 1).map(drop),
            _ => Ok(()),
        }
    }

    fn has_undo(&self) -> bool {
        self.effect() != Effect::Unknown
    }
}

/// A borrowed object. Two are equal if they have the same handle.
#[derive(Clone, Copy)]
pub(crate) struct BorrowedObject<'a> {
    pub(crate) handle: BorrowedHandle<'a>,
    /// `None` for a foreign handle.
    pub(crate) source: Option<&'a OwnedObject>,
}

impl<'a> BorrowedObject<'a> {
    pub(crate) fn foreign(handle: BorrowedHandle<'a>) -> Self {
        Self { handle, source: None }
    }

    pub(crate) fn filter(self) -> Option<&'a dyn Filter> {
        self.source?.filter()
    }

    pub(crate) fn origin(self) -> Origin {
        match self.source.map(|owned| &*owned.0) {
            Some(&Inner::Plain { origin, .. }) => origin,
            Some(Inner::Filtered(_)) => Origin::Opened,
            None => Origin::Foreign,
        }
    }

    /// Call it after this object has ended a kernel wait. Returns false if that was a false alarm.
    pub(crate) fn passes_filter(self) -> io::Result<bool> {
        self.filter().map_or(Ok(true), Filter::is_ready_after_wake)
    }
}

impl Object for BorrowedObject<'_> {
    fn to_owned_object(self) -> io::Result<OwnedObject> {
        match self.source {
            Some(owned) if owned.effect() == Effect::Acquires => Err(mutex_in_background()),
            Some(owned) => Ok(owned.clone()),
            None => duplicate_for_set(self.handle),
        }
    }

    fn confirm(self) -> io::Result<bool> {
        match self.filter() {
            Some(filter) => filter.is_ready_after_wake(),
            None => kernel::wait(&[self.handle], Deadline::Now, Mode::Any)
                .map(|woken| matches!(woken, Woken::Object(_))),
        }
    }

    fn is_taken_atomically(self) -> bool {
        self.filter().is_none()
    }
}

impl PartialEq for BorrowedObject<'_> {
    fn eq(&self, other: &Self) -> bool {
        handle::value(self.handle) == handle::value(other.handle)
    }
}

impl Eq for BorrowedObject<'_> {}

impl Hash for BorrowedObject<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        handle::value(self.handle).hash(state);
    }
}

impl fmt::Debug for BorrowedObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", handle::value(self.handle))
    }
}

/// A set's own reference to a foreign handle. It classifies the handle fully now, since the set
/// will wait for it many times.
fn duplicate_for_set(handle: BorrowedHandle<'_>) -> io::Result<OwnedObject> {
    let kind = Kind::for_background(handle)?;
    let effect = if kind == Kind::Event { event_effect(handle) } else { kind.effect(handle) };
    Ok(OwnedObject::plain(handle.try_clone_to_owned()?, effect, kind.origin(handle)))
}

/// Watches the filters among `objects`: all of them, or none if that fails.
pub(crate) fn watch_all(objects: &[impl AsObject]) -> io::Result<()> {
    for (index, object) in objects.iter().enumerate() {
        let watched = object.as_object().filter().map_or(Ok(()), Filter::watch);
        watched.inspect_err(|_| unwatch_all(&objects[..index]))?;
    }
    Ok(())
}

pub(crate) fn unwatch_all(objects: &[impl AsObject]) {
    for filter in objects.iter().filter_map(|object| object.as_object().filter()) {
        // In an exiting process, Windows has killed the thread that `unwatch` would wait for.
        if !kernel::process_is_exiting() {
            filter.unwatch();
        }
    }
}
