//! The wait for any number of objects.

use std::borrow::Borrow;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, io, mem};

use crate::budget::Budget;
use crate::engine::{AsyncWait, Set};
use crate::future::{CancelOn, polled_after_end};
use crate::handle::{Handle, Waitable};
use crate::keys::Keys;
use crate::sys::Deadline;
use crate::sys::contract::{Search, Slot};
use crate::timeout::Timeout;

/// A set of any number of waitable objects, each under a key of your choice.
///
/// - **Fair.** Signaled entries take turns, and the one that a wait has returned goes to the back.
/// - **Level-triggered.** Waits return an entry's key for as long as it is signaled. So reset the
///   event, `tick` the timer, read the input or remove the entry, or your loop will spin.
/// - **It takes only the signal that it returns.** So while a worker is busy between waits, other
///   workers can have a shared semaphore's count. There are exceptions:
///   [`poll_wait`](Self::poll_wait), the `Stream`, and on Windows a set of more than 64 entries may
///   keep a signal for the next wait.
///
/// [The promises](crate::guide::promises#sets) have the details. The cost of a signal, an insert or
/// a remove does not grow with the set. Nor does that of a wait, except with [a few kinds of
/// entry](crate::guide::platforms#big-sets), such as terminals on macOS.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use waitany::{Event, WaitSet};
///
/// let events = (0..200).map(|_| Event::auto_reset()).collect::<Result<Vec<_>, _>>()?;
/// let mut set = WaitSet::new()?;
/// for (key, event) in events.iter().enumerate() {
///     set.insert(key, event)?;
/// }
/// events[150].set()?;
/// assert_eq!(set.wait(None)?, Some(150));
/// assert_eq!(set.wait(Duration::from_millis(1))?, None);
/// # std::io::Result::Ok(())
/// ```
pub struct WaitSet<K> {
    entries: Set,
    keys: Keys<K>,
    /// For `poll_wait`.
    budget: Budget,
}

// No key is ever pinned.
impl<K> Unpin for WaitSet<K> {}

impl<K> WaitSet<K> {
    /// Creates an empty set.
    ///
    /// # Errors
    ///
    /// None at present: a set asks the OS for nothing until it has entries.
    pub fn new() -> io::Result<Self> {
        Ok(Self { entries: Set::default(), keys: Keys::new(), budget: Budget::default() })
    }

    /// Returns the number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Returns whether the set is empty.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the keys of all entries, in no particular order.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.keys.iter()
    }
}

impl<K: Clone + Eq + Hash> WaitSet<K> {
    /// Adds `source` under `key`.
    ///
    /// The set keeps its own reference to the object, so `source` may be dropped. One object may
    /// be under several keys, and in several sets.
    ///
    /// # Errors
    ///
    /// A call that fails leaves the set as it was, and takes no signal.
    ///
    /// - [`AlreadyExists`](io::ErrorKind::AlreadyExists) if `key` is in use.
    /// - [`Unsupported`](io::ErrorKind::Unsupported) for a Win32 mutex.
    /// - The OS error if the handle cannot be waited for, or the system is out of resources.
    pub fn insert(&mut self, key: K, source: &(impl Waitable + ?Sized)) -> io::Result<()> {
        let found = self.keys.find(&key);
        if found.slot.is_some() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "the key is already in the set",
            ));
        }
        let slot: Slot = self.entries.insert(source.handle().object)?;
        self.keys.insert(found, slot, key);
        self.wake_pending_task();
        Ok(())
    }

    /// Removes the entry under `key`, and returns whether there was one.
    ///
    /// No later wait returns the key. If the set had taken the object's signal, it gives that back.
    ///
    /// # Errors
    ///
    /// The OS error if the signal cannot be given back, as when a named semaphore is full again.
    /// The entry is still removed.
    pub fn remove<Q>(&mut self, key: &Q) -> io::Result<bool>
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        // Dropping the key or the source can panic, so those come last.
        let Some((slot, _key)) = self.keys.remove(self.keys.find(key)) else {
            return Ok(false);
        };
        self.wake_pending_task();
        self.entries.remove(slot).map(|()| true)
    }

    /// Returns whether there is an entry under `key`.
    #[must_use]
    pub fn contains<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.keys.find(key).slot.is_some()
    }

    /// Blocks until an entry is signaled, and returns its key. Returns `None` if time ran out.
    ///
    /// A zero timeout sees every entry that was signaled before the call. Unlike an empty list, an
    /// empty set waits until its timeout, so with `None` it blocks forever.
    ///
    /// # Errors
    ///
    /// The OS error if a thread or a descriptor cannot be created. No signal is lost, and the set
    /// stays usable.
    pub fn wait(&mut self, timeout: impl Into<Timeout>) -> io::Result<Option<K>> {
        // The set keeps one waker, and this thread's will replace that of a pending task.
        self.wake_pending_task();
        Ok(self.entries.wait(timeout.into().deadline())?.map(|slot| self.key(slot)))
    }

    /// The async form of [`wait`](Self::wait). It works on any executor. The timeout runs from this
    /// call.
    ///
    /// # Errors
    ///
    /// The same as for `wait`.
    ///
    /// # Cancel safety
    ///
    /// It is cancel safe. Dropping the future [gives back](crate::guide::promises#sets) any signal
    /// that it had taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use waitany::{Timer, WaitSet};
    ///
    /// # futures_lite::future::block_on(async {
    /// let mut set = WaitSet::new()?;
    /// set.insert("tea", &Timer::after(Duration::from_millis(5))?)?;
    /// assert_eq!(set.wait_async(None).await?, Some("tea"));
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn wait_async(&mut self, timeout: impl Into<Timeout>) -> SetFuture<'_, K> {
        let deadline = timeout.into().deadline();
        let final_check = Search::FinalCheck(deadline.remaining().unwrap_or_default());
        SetFuture {
            set: Some(self),
            deadline,
            final_check,
            has_started: false,
            alarm: AsyncWait::default(),
            budget: Budget::default(),
        }
    }

    /// Polls for a signaled entry, to build a future or a stream of your own.
    ///
    /// After `Pending`, the latest waker is woken when an entry is signaled, inserted or removed,
    /// and when a thread or another task starts a wait on the set.
    ///
    /// # Errors
    ///
    /// The same as for [`wait`](Self::wait).
    ///
    /// # Examples
    ///
    /// ```
    /// use waitany::{Semaphore, WaitSet};
    ///
    /// # futures_lite::future::block_on(async {
    /// let mut set = WaitSet::new()?;
    /// set.insert('a', &Semaphore::new(1, 1)?)?;
    /// assert_eq!(std::future::poll_fn(|cx| set.poll_wait(cx)).await?, 'a');
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<K>> {
        let slot = self.budget.spend(cx, || true, |cx| self.entries.poll(cx.waker()));
        slot.map_ok(|slot| self.key(slot))
    }

    /// The key of the entry that has just been served.
    fn key(&self, slot: Slot) -> K {
        catch_unwind(AssertUnwindSafe(|| self.keys.get(slot).clone())).unwrap_or_else(|panic| {
            let _ = self.entries.give_back(slot); // The cases in which this fails are documented.
            resume_unwind(panic)
        })
    }

    /// Changes are watched from the next wait on, so a pending task has to poll again.
    fn wake_pending_task(&mut self) {
        if let Some(task) = self.entries.end_wait() {
            task.wake();
        }
    }
}

impl<K: fmt::Debug> fmt::Debug for WaitSet<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WaitSet ")?;
        f.debug_set().entries(self.keys.iter()).finish()
    }
}

/// Yields the key of each signaled entry in turn, as [`poll_wait`](WaitSet::poll_wait) does. The
/// stream never ends.
#[cfg(feature = "futures")]
impl<K: Clone + Eq + Hash> futures_core::Stream for WaitSet<K> {
    type Item = io::Result<K>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_wait(cx).map(Some)
    }
}

/// The future of [`WaitSet::wait_async`].
///
/// # Cancel safety
///
/// It is cancel safe. Dropping it [gives back](crate::guide::promises#sets) any signal that it had
/// taken.
#[must_use = "a future waits only while it is polled"]
pub struct SetFuture<'a, K> {
    /// `None` once it has ended.
    set: Option<&'a mut WaitSet<K>>,
    deadline: Deadline,
    final_check: Search,
    /// It has been polled. Before that, the set may still hold the waker of another task.
    has_started: bool,
    alarm: AsyncWait,
    budget: Budget,
}

impl<K> SetFuture<'_, K> {
    /// Cancels the wait once `token` is ready. It then returns `Ok(None)`. The token is any future.
    ///
    /// The token is polled first, so it wins over a signaled entry. If the wait had taken a signal,
    /// it gives that back to its object.
    ///
    /// ```
    /// use waitany::{Event, WaitSet};
    ///
    /// # futures_lite::future::block_on(async {
    /// let mut set = WaitSet::new()?;
    /// set.insert("idle", &Event::new()?)?;
    /// let token = tokio_util::sync::CancellationToken::new();
    /// token.cancel();
    /// assert_eq!(set.wait_async(None).cancel_on(token.cancelled()).await?, None);
    /// # std::io::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn cancel_on<F: Future>(self, token: F) -> CancelOn<Self, F> {
        CancelOn::new(self, token)
    }

    fn end(&mut self) {
        self.alarm = AsyncWait::default();
        let Some(set) = self.set.take() else { return };
        if self.has_started {
            set.entries.cancel_wait();
        }
    }
}

impl<K: Clone + Eq + Hash> SetFuture<'_, K> {
    fn poll_key(&mut self, waker: &Waker) -> Poll<io::Result<Option<K>>> {
        let set = self.set.as_deref_mut().ok_or_else(polled_after_end)?;
        if !mem::replace(&mut self.has_started, true) {
            // The set keeps one waker. If that is another task's, have that task poll again.
            let displaced = set.entries.end_wait().filter(|task| !task.will_wake(waker));
            if let Some(task) = displaced {
                task.wake();
            }
        }
        if !self.deadline.has_passed() {
            if let Poll::Ready(slot) = set.entries.poll(waker)? {
                return Poll::Ready(Ok(Some(set.key(slot))));
            }
            let nothing: [Handle<'_>; 0] = [];
            ready!(self.alarm.poll(&nothing, self.deadline, waker))?;
        }
        Poll::Ready(Ok(set.entries.serve(self.final_check)?.map(|slot| set.key(slot))))
    }
}

impl<K: Clone + Eq + Hash> Future for SetFuture<'_, K> {
    type Output = io::Result<Option<K>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut budget = mem::take(&mut self.budget);
        let deadline = self.deadline;
        let poll = budget.spend(cx, || !deadline.has_passed(), |cx| self.poll_key(cx.waker()));
        self.budget = budget;
        let result = ready!(poll);
        self.end();
        Poll::Ready(result)
    }
}

impl<K: Clone + Eq + Hash, F: Future> Future for CancelOn<SetFuture<'_, K>, F> {
    type Output = io::Result<Option<K>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (wait, token) = self.parts();
        if wait.set.is_some() && token.poll(cx).is_ready() {
            wait.end();
            return Poll::Ready(Ok(None));
        }
        Pin::new(wait).poll(cx)
    }
}

impl<K> Drop for SetFuture<'_, K> {
    fn drop(&mut self) {
        self.end();
    }
}

impl<K> fmt::Debug for SetFuture<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SetFuture").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
