//! The thread that blocks in a read of no bytes on a synchronous pipe, and what it shares with the
//! pipe's owner.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::sync::Arc;
use std::time::Duration;

use super::small_read::ReadResult;
use crate::sys::Deadline;
use crate::sys::deadline::IDLE_LIFE;
use crate::sys::sync::{Condvar, Mutex, lock, lock_if_alive, wait_until};
use crate::sys::windows::kernel::file::{File, Medium};
use crate::sys::windows::kernel::{self, Thread};

/// How often `stop` yields to a thread that is about to read, before it sleeps instead.
const YIELDS: u32 = 16;

/// The thread starts on demand, and ends after idling or when this is dropped. It releases the pipe
/// after each read, so it never keeps that open.
#[derive(Default)]
pub(super) struct ReaderThread {
    thread: Option<Thread>,
    shared: Arc<Shared>,
}

/// The state that the owner and the thread share.
#[derive(Default)]
struct Shared {
    stage: Mutex<Stage>,
    changed: Condvar,
}

#[derive(Default)]
enum Stage {
    #[default]
    Gone,
    Idle,
    Asked(Arc<Probed>, usize),
    Reading,
    Stopping,
}

impl ReaderThread {
    /// Call it only while no read is under way.
    pub(super) fn start(&mut self, probed: Arc<Probed>, length: usize) -> io::Result<()> {
        let mut stage = lock_if_alive(&self.shared.stage)?;
        if matches!(*stage, Stage::Gone) || kernel::process_is_exiting() {
            let shared = Arc::clone(&self.shared);
            self.thread = Some(Thread::spawn("waitany-pipe", move || shared.run())?);
        }
        *stage = Stage::Asked(probed, length);
        drop(stage);
        self.shared.changed.notify_all();
        Ok(())
    }

    /// When this returns, no read is under way, and none will set the event.
    pub(super) fn stop(&mut self) {
        // In an exiting process, Windows has killed the thread, and its read with it.
        if self.thread.is_none() || kernel::process_is_exiting() {
            return;
        }
        let mut stage = lock(&self.shared.stage);
        match *stage {
            Stage::Asked(..) => *stage = Stage::Idle,
            Stage::Reading => *stage = Stage::Stopping,
            _ => {}
        }
        let has_stopped = |stage: &Stage| !matches!(stage, Stage::Stopping);
        let mut misses = 0;
        // A cancel that comes just before the read is lost, so repeat it until it is answered.
        while let (false, Some(thread)) = (has_stopped(&stage), &self.thread) {
            drop(stage);
            let hit = kernel::file::cancel_io_of(thread.as_handle());
            misses += u32::from(!hit);
            let mut patience = Deadline::after(Duration::from_millis(1));
            if !hit && misses <= YIELDS {
                std::thread::yield_now();
                patience = Deadline::Now;
            }
            stage =
                wait_until(&self.shared.changed, lock(&self.shared.stage), patience, has_stopped);
        }
    }
}

impl Drop for ReaderThread {
    fn drop(&mut self) {
        if self.thread.is_some() && !kernel::process_is_exiting() {
            *lock(&self.shared.stage) = Stage::Gone;
            self.shared.changed.notify_all();
        }
    }
}

impl Shared {
    fn run(&self) {
        let mut stage = lock(&self.stage);
        loop {
            let has_news = |stage: &Stage| !matches!(stage, Stage::Idle);
            stage = wait_until(&self.changed, stage, Deadline::after(IDLE_LIFE), has_news);
            let Stage::Asked(probed, length) = std::mem::take(&mut *stage) else { return };
            *stage = Stage::Reading;
            drop(stage);
            probed.read(length);
            stage = lock(&self.stage);
            if let Stage::Reading = *stage {
                probed.set_event();
            }
            drop(probed);
            *stage = Stage::Idle;
            self.changed.notify_all();
        }
    }
}

/// A pipe and its event.
pub(super) struct Probed {
    pub(super) file: File,
    pub(super) event: OwnedHandle,
    /// How the last probe ended, until somebody asks.
    result: Mutex<Option<ReadResult>>,
}

impl Probed {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self { file, event: kernel::create_event(true)?, result: Mutex::new(None) })
    }

    pub(super) fn take_result(&self) -> Option<ReadResult> {
        lock_if_alive(&self.result).ok()?.take()
    }

    pub(super) fn note(&self, result: ReadResult) {
        *lock(&self.result) = Some(result);
    }

    /// Blocks until a synchronous pipe has data or is closed, or the read is cancelled.
    pub(super) fn read(&self, length: usize) {
        let mut byte = [0];
        let count = self.file.read(&mut byte[..length], Medium::Pipe);
        self.note(count.map(|count| (count == 1).then_some(byte[0])));
    }

    pub(super) fn set_event(&self) {
        let _ = kernel::set_event(self.event.as_handle()); // We made it, so this cannot fail.
    }
}
