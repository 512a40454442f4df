//! The background writer, given a write that records its bytes.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::Task;
use crate::engine::writer::{Receipt, Writer};
use crate::sys::sync::{self, Mutex, lock, spawn_foreground};
use crate::*;

/// The bytes that the stream has got.
type Log = Arc<Mutex<Vec<u8>>>;

/// A write of this byte fails.
const POISON: u8 = 0;

fn check(scenario: fn() -> io::Result<()>) {
    // Enough threads for a writer that has ended, the next one, and a waiter.
    #[cfg(windows)]
    super::system::check_with_threads(3, scenario);
    #[cfg(unix)]
    sync::explore(3, scenario);
}

fn writer() -> io::Result<(Writer, Log)> {
    let log = Log::default();
    let stream = Arc::clone(&log);
    let write_all = move |bytes: &[u8]| match bytes {
        [POISON] => Err(ErrorKind::BrokenPipe.into()),
        _ => {
            lock(&stream).extend(bytes);
            Ok(())
        }
    };
    Ok((Writer::new(write_all)?, log))
}

fn accept(writer: &Writer, byte: u8) -> io::Result<Receipt> {
    loop {
        match writer.try_write(&[byte]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Handle(writer.object()).wait(None)?
            }
            accepted => return Ok(accepted?.1),
        };
    }
}

fn flush_async(receipt: &Receipt) -> io::Result<()> {
    let ended = Event { inner: receipt.event()? };
    Task::default().finish(ended.wait_async(None))?;
    receipt.check()
}

#[test]
fn two_threads_lose_no_write_and_a_flush_follows_its_own() {
    check(|| {
        let (writer, log) = writer()?;
        let clone = writer.clone();
        spawn_foreground(move || drop(accept(&clone, 2).unwrap()));
        accept(&writer, 1)?.wait()?;
        assert!(lock(&log).contains(&1));
        sync::join_all();
        writer.last_receipt()?.wait()?;
        assert!(matches!(lock(&log)[..], [1, 2] | [2, 1]));
        Ok(())
    });
}

#[test]
fn an_async_flush_ends_although_another_was_cancelled_and_a_later_write_has_begun() {
    check(|| {
        let (writer, log) = writer()?;
        let receipt = accept(&writer, 1)?;
        let cancelled = Event { inner: receipt.event()? };
        let _ = Task::default().poll(&mut cancelled.wait_async(None));
        let _ = writer.try_write(&[2]);
        flush_async(&receipt)?;
        assert_eq!(lock(&log)[0], 1);
        Ok(())
    });
}

#[test]
fn a_failure_ends_every_wait_and_stays() {
    check(|| {
        let (writer, log) = writer()?;
        let (good, bad) = (accept(&writer, 1)?, accept(&writer, POISON)?);
        let results = [flush_async(&bad), bad.wait(), accept(&writer, 2).map(drop)];
        assert!(results.into_iter().all(|it| it.unwrap_err().kind() == ErrorKind::BrokenPipe));
        assert!(Handle(writer.object()).wait(Timeout::ZERO)? && good.wait().is_ok());
        assert_eq!(*lock(&log), [1]);
        Ok(())
    });
}

#[test]
fn a_drop_loses_no_write_and_lets_go_of_the_stream() {
    check(|| {
        let (writer, log) = writer()?;
        let receipt = accept(&writer, 1)?;
        spawn_foreground(move || drop(writer));
        receipt.wait()?;
        sync::join_all();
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
        accept(&writer, 2)?.wait()?;
        assert_eq!(*lock(&log), [1, 2]);
        Ok(())
    });
}
