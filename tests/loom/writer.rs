//! The background writer, given a write that records its bytes.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use super::Task;
use crate::engine::writer::{NO_LOCK, Outlet, Sink, StdLock, Writer};
use crate::sys::deadline::Limit;
use crate::sys::sync::{self, LazyLock, Mutex, lock, spawn_foreground};
use crate::*;

/// The bytes that the stream has got.
type Log = Arc<Mutex<Vec<u8>>>;

/// A write of the first byte fails once, and one of the second finds that the reader has closed its
/// end.
const FAILS: u8 = 0;
const BREAKS: u8 = 255;

/// Stands for std's lock of a stream.
static STD_LOCK: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);
const LOCKING: StdLock = |act| {
    let _locked = lock(&STD_LOCK);
    act(&mut io::sink());
};

fn check(scenario: fn() -> io::Result<()>) {
    // Enough threads for a writer that has ended, the next one, and a waiter.
    #[cfg(windows)]
    super::system::check_with_threads(3, scenario);
    #[cfg(unix)]
    sync::explore(3, scenario);
}

impl Sink for Log {
    fn write(&self, _: &mut dyn Write, bytes: &[u8]) -> io::Result<usize> {
        match bytes {
            [FAILS] => return Err(ErrorKind::StorageFull.into()),
            [BREAKS] => return Err(ErrorKind::BrokenPipe.into()),
            _ => lock(self).extend(bytes),
        }
        Ok(bytes.len())
    }
}

fn writer() -> io::Result<(Writer, Log)> {
    let log = Log::default();
    Ok((Writer::new(Outlet::pipe(Arc::clone(&log))?), log))
}

fn accept(writer: &Writer, byte: u8) -> io::Result<()> {
    Task::default().finish(poll_fn(|cx| writer.accept(&[byte], Some(cx.waker())))).map(drop)
}

fn flush_async(writer: &Writer) -> io::Result<()> {
    Task::default().finish(poll_fn(|cx| writer.poll_flush(cx.waker())))
}

#[test]
fn two_threads_lose_no_write_and_a_flush_follows_its_own() {
    check(|| {
        let (writer, log) = writer()?;
        let clone = writer.clone();
        spawn_foreground(move || assert_eq!(clone.write(&[2]).unwrap(), 1));
        accept(&writer, 1).and_then(|()| writer.flush())?;
        assert!(lock(&log).contains(&1));
        sync::join_all();
        assert!(matches!(lock(&log)[..], [1, 2] | [2, 1]));
        Ok(())
    });
}

#[test]
fn an_async_flush_ends_although_another_was_cancelled_and_a_later_write_has_begun() {
    check(|| {
        let (writer, log) = writer()?;
        accept(&writer, 1)?;
        let clone = writer.clone();
        let _ = clone.poll_flush(&Task::default().waker());
        accept(&clone, 2)?;
        flush_async(&writer)?;
        assert_eq!(*lock(&log), [1, 2]);
        Ok(())
    });
}

#[test]
fn a_lost_reader_ends_every_wait_and_stays() {
    check(|| {
        let (writer, log) = writer()?;
        accept(&writer, 1).and_then(|()| accept(&writer, BREAKS))?;
        let results = [flush_async(&writer), writer.flush(), accept(&writer, 2)];
        assert!(results.into_iter().all(|it| it.unwrap_err().kind() == ErrorKind::BrokenPipe));
        assert!(Handle::new(writer.object()).wait(Timeout::ZERO)?);
        assert_eq!(*lock(&log), [1]);
        Ok(())
    });
}

#[test]
fn another_failure_is_told_once() {
    check(|| {
        let (writer, log) = writer()?;
        accept(&writer, FAILS)?;
        let write = writer.write(&[1]);
        let flush = writer.flush();
        assert_ne!(write.is_ok(), flush.is_ok());
        accept(&writer, 2).and_then(|()| flush_async(&writer))?;
        assert_eq!(*lock(&log), [1, 2][usize::from(write.is_err())..]);
        Ok(())
    });
}

#[test]
fn a_full_queue_accepts_again_and_wakes_every_kind_of_wait() {
    static FULL: [u8; 1 << 16] = [1; 1 << 16];
    check(|| {
        let (writer, log) = writer()?;
        assert!(writer.accept(&FULL, None).is_ready());
        accept(&writer, 2)?;
        assert!(Handle::new(writer.object()).wait(None)?);
        assert_eq!(lock(&log)[FULL.len() - 1..], [1, 2]);
        Ok(())
    });
}

#[test]
fn an_async_wait_ends_beside_a_pending_flush() {
    check(|| {
        let (writer, log) = writer()?;
        accept(&writer, 1)?;
        let _ = writer.poll_flush(&Task::default().waker());
        assert!(Task::default().finish(Handle::new(writer.object()).wait_async(None))?);
        assert_eq!(*lock(&log), [1]);
        Ok(())
    });
}

#[test]
fn the_exit_writes_everything_although_it_holds_stds_lock() {
    check(|| {
        let log = Log::default();
        let writer = Writer::new(Outlet::stream(Arc::clone(&log), LOCKING, None, false)?);
        accept(&writer, 1)?;
        let locked = lock(&STD_LOCK);
        accept(&writer, 2)?;
        writer.run_exit();
        assert_eq!(*lock(&log), [1, 2]);
        drop(locked);
        Ok(())
    });
}

#[test]
fn a_timeout_reaches_an_exit_that_has_begun() {
    check(|| {
        let (writer, log) = writer()?;
        let stalled = lock(&log);
        accept(&writer, 1)?;
        let clone = writer.clone();
        spawn_foreground(move || {
            clone.set_exit_timeout(Limit::After(Duration::ZERO));
        });
        writer.run_exit();
        drop(stalled);
        writer.flush()
    });
}

#[test]
fn a_caller_that_holds_stds_lock_is_not_held_up_by_the_thread() {
    check(|| {
        let log = Log::default();
        let stream = Outlet::stream(Arc::clone(&log), LOCKING, None, false)?;
        // std's lock is reentrant and this one is not, so the holder writes through a twin.
        let holder = Writer::new(Outlet::stream(Arc::clone(&log), NO_LOCK, Some(&stream), false)?);
        let writer = Writer::new(stream);
        accept(&writer, 1)?;
        let locked = lock(&STD_LOCK);
        holder.write(&[2])?;
        assert_eq!(*lock(&log), [1, 2]);
        drop(locked);
        Ok(())
    });
}

#[test]
fn a_drop_loses_no_write_and_lets_go_of_the_stream() {
    check(|| {
        let (writer, log) = writer()?;
        let clone = writer.clone();
        accept(&writer, 1)?;
        spawn_foreground(move || drop(writer));
        flush_async(&clone)?;
        sync::join_all();
        drop(clone);
        assert_eq!((lock(&log).clone(), Arc::strong_count(&log)), (vec![1], 1));
        Ok(())
    });
}

#[test]
fn a_write_is_carried_out_whenever_the_idle_thread_ends() {
    check(|| {
        let (writer, log) = writer()?;
        accept(&writer, 1)?;
        spawn_foreground(sync::let_timeouts_pass);
        accept(&writer, 2).and_then(|()| flush_async(&writer))?;
        assert_eq!(*lock(&log), [1, 2]);
        Ok(())
    });
}
