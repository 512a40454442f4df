//! An async wait for a list: check on the calling thread, wait in the background, and confirm what
//! that finds.

use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Poll, Waker, ready};

use crate::sys::contract::{AsObject, BackgroundWait, Finding, Object};
use crate::sys::{self, Background, Deadline};

/// Each call takes the same objects and deadline. With no objects it only waits for the deadline.
///
/// Dropping it gives back a signal that it has taken.
#[derive(Default)]
pub(crate) struct AsyncWait(Option<Background>);

// A panic cannot leave it half changed, since none of the caller's code runs during a change.
impl UnwindSafe for AsyncWait {}
impl RefUnwindSafe for AsyncWait {}

impl AsyncWait {
    /// Returns the index of the object whose signal it took, or `None` when time has run out.
    pub(crate) fn poll(
        &mut self,
        objects: &[impl AsObject],
        deadline: Deadline,
        waker: &Waker,
    ) -> Poll<io::Result<Option<usize>>> {
        match &self.0 {
            Some(background) => ready!(background.poll(waker)),
            None => {
                // This comes before the check, which would acquire a mutex.
                #[allow(clippy::let_unit_value, reason = "only some back ends learn anything")]
                let screened = Background::screen(objects)?;
                let is_final_check = deadline.has_passed();
                let index = check_now(objects)?;
                if index.is_some() || is_final_check {
                    return Poll::Ready(Ok(index));
                }
                if objects.is_empty() && deadline == Deadline::Never {
                    return Poll::Pending;
                }
                ready!(self.keep(Background::start(objects, screened, deadline, waker)?));
            }
        }
        while let Some(mut ended) = self.0.take() {
            if let Some(index) = stop_and_confirm(&mut ended, objects)? {
                return Poll::Ready(Ok(Some(index)));
            }
            // After a false alarm, start the next background wait before `ended` is dropped, and
            // without checking first. On Windows a check restarts a socket's poll, which wakes its
            // other waits. Their checks would then wake this one again.
            if !deadline.has_passed() {
                ready!(self.start(objects, deadline, waker))?;
            }
        }
        Poll::Ready(check_now(objects))
    }

    /// Starts the background wait without checking first. Returns `Ready` if it finishes at once.
    pub(crate) fn start(
        &mut self,
        objects: &[impl AsObject],
        deadline: Deadline,
        waker: &Waker,
    ) -> Poll<io::Result<()>> {
        self.keep(Background::start(objects, Background::screen(objects)?, deadline, waker)?)
            .map(Ok)
    }

    fn keep(&mut self, (background, ended): (Background, Poll<()>)) -> Poll<()> {
        self.0 = Some(background);
        ended
    }

    /// Returns `Pending` while a wait that `start` began is running. It does not report why that
    /// wait finished, so use it only before trying to read or write.
    pub(crate) fn poll_hint(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        ready!(self.0.as_ref().map_or(Poll::Ready(()), |background| background.poll(waker)));
        Poll::Ready(self.0.take().map_or(Ok(()), |mut background| background.stop().map(drop)))
    }

    /// Ends the wait, and returns the index of the object whose signal it had taken.
    pub(crate) fn stop(&mut self, objects: &[impl AsObject]) -> io::Result<Option<usize>> {
        self.0.take().map_or(Ok(None), |mut background| stop_and_confirm(&mut background, objects))
    }
}

fn check_now(objects: &[impl AsObject]) -> io::Result<Option<usize>> {
    let winner = if objects.is_empty() { None } else { sys::wait(objects, Deadline::Now)? };
    Ok(winner.map(|winner| winner.index))
}

/// Stops a background wait, and returns the index of what it has found, unless that is stale.
fn stop_and_confirm(
    background: &mut Background,
    objects: &[impl AsObject],
) -> io::Result<Option<usize>> {
    match background.stop()? {
        None => Ok(None),
        Some((index, Finding::Taken | Finding::Seen)) => Ok(Some(index)),
        // Since the task was woken, the timer may have been moved or the input drained.
        Some((index, Finding::Hint)) => Ok(objects[index].as_object().confirm()?.then_some(index)),
    }
}

impl Drop for AsyncWait {
    fn drop(&mut self) {
        let Some(background) = &mut self.0 else { return };
        if let Ok(Some((index, Finding::Taken))) = background.stop() {
            // A drop cannot report an error. "Giving back" in `docs/promises.md` lists the cases.
            let _ = background.give_back(index);
        }
    }
}
