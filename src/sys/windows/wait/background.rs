//! Waiting in the background: a job in the pool.

use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::object::{OwnedObject, unwatch_all, watch_all};
use super::pool::{Job, Sharing};
use crate::sys::contract::{AsObject, BackgroundWait, Finding, GiveBack};
use crate::sys::windows::kernel::classify::{Effect, Kind, Origin, mutex_in_background};
use crate::sys::{Deadline, Sleeper};

pub(crate) struct Background(Job);

impl BackgroundWait for Background {
    /// The kind of each foreign handle.
    type Screened = Vec<Kind>;

    fn screen(objects: &[impl AsObject]) -> io::Result<Vec<Kind>> {
        let mut kinds = Vec::new();
        for object in objects.iter().map(AsObject::as_object) {
            match object.source.map(OwnedObject::effect) {
                Some(Effect::Acquires) => return Err(mutex_in_background()),
                Some(_) => {}
                None => kinds.push(Kind::for_background(object.handle)?),
            }
        }
        Ok(kinds)
    }

    fn start(
        objects: &[impl AsObject],
        kinds: Vec<Kind>,
        deadline: Deadline,
        waker: &Waker,
    ) -> io::Result<(Self, Poll<()>)> {
        // References that stay valid if the wait is forgotten and the caller's handles are closed.
        let mut kept = Vec::with_capacity(objects.len());
        let mut foreign = 0;
        for object in objects.iter().map(AsObject::as_object) {
            kept.push(match object.source {
                Some(owned) => owned.clone(),
                None => {
                    foreign += 1;
                    let effect = kinds[foreign - 1].effect(object.handle);
                    OwnedObject::plain(object.handle.try_clone_to_owned()?, effect, Origin::Foreign)
                }
            });
        }
        let task = Sleeper::task(waker);
        watch_all(objects)?;
        Job::start(Arc::new(kept), deadline, task, Sharing::WithTasks)
            .inspect_err(|_| unwatch_all(objects))
            .map(|job| (Self(job), Poll::Pending))
    }

    fn poll(&self, waker: &Waker) -> Poll<()> {
        self.0.poll(waker)
    }

    fn stop(&mut self) -> io::Result<Option<(usize, Finding)>> {
        Ok(self.0.stop()?.map(|index| match self.0.objects()[index].effect() {
            Effect::NothingButCanLapse => (index, Finding::Hint),
            _ => (index, Finding::Taken),
        }))
    }

    fn give_back(&self, index: usize) -> io::Result<()> {
        self.0.objects()[index].give_back()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        unwatch_all(self.0.objects());
    }
}
