//! `select()` for Windows kernel objects, with the same API on Linux, macOS and FreeBSD.
//!
//! Wait for the first of several events, semaphores, timers, processes, inputs, pipes, sockets or
//! signals, with a timeout and cancellation, blocking or on any executor. Nothing polls, a set has no
//! 64-handle limit, and you write no `unsafe`. A wait takes only the signal that it reports, and
//! one that is dropped [gives back](#giving-back) what it took.
//!
//! ```
//! use std::time::Duration;
//! use waitany::{Event, Timer, Waitable, wait_for_handles};
//!
//! let stop = Event::new()?;
//! let timer = Timer::after(Duration::from_millis(10))?;
//! match wait_for_handles(&[stop.handle(), timer.handle()], Duration::from_secs(5))? {
//!     Some(first) if first.is(&stop) => println!("stopped"),
//!     Some(_) => println!("the timer is due"),
//!     None => println!("time ran out"),
//! }
//! # std::io::Result::Ok(())
//! ```
//!
//! # Ways to wait
//!
//! | For | Blocking | Async |
//! |---|---|---|
//! | one source or [`Handle`] | its `wait` | its `wait_async` |
//! | up to 64, the first listed winning | [`wait_for_handles`] | [`wait_for_handles_async`] |
//! | any number, taking turns | [`WaitSet::wait`] | [`WaitSet::wait_async`] |
//! | all of up to 64 | [`wait_for_all_handles`] | |
//!
//! # Things to wait for
//!
//! | Source | Signaled | A wait takes |
//! |---|---|---|
//! | [`Event`] | after `set` | the signal, if it is auto-reset |
//! | [`Semaphore`] | while its count is above 0 | one count |
//! | [`Timer`] | once due, until `tick` or `set` | nothing |
//! | [`Process`] | after its exit | nothing |
//! | [`Input`] | when a read would not block | nothing |
//! | [`OutputPipe`] | when a write would not block | nothing |
//! | [`Socket`] | when a read would not block; its `writable()`, when a write would not | nothing |
//! | [`Signals`] | from a signal until `take` | nothing |
//! | any Win32 handle, as a [`Handle`] | as Win32 says | as Win32 says |
//! | any Unix descriptor, as a [`Handle`] | when readable, hung up or in error | nothing |
//!
//! On Windows, the `win32` module adds named objects, mutexes, window messages and calls on plain
//! handles.
//!
//! The Windows back end has run only under Wine, and that of macOS only on FreeBSD and Linux. The
//! package's `docs` folder has recipes, what differs between the systems, and measured costs.
//!
//! # Traps
//!
//! - **Most sources stay signaled after a wait**, and so end the next one at once. Clear them:
//!   `reset` the event, `tick` the timer, read the input, `take` the signal, or remove the entry.
//!   Otherwise your loop spins.
//! - **A timeout is no error.** `event.wait(timeout)?;` drops the `false` that says time ran out.
//! - **A passed deadline still returns a ready entry.** So a loop that waits until a deadline goes
//!   on for as long as a source stays busy. Put a [`Timer`] in the set, or first in the list.
//! - **An empty list returns at once, but an empty set waits** out its timeout.
//! - **[`Timer::set`] clears** the timer's signal, while [`Event::set`] raises the event's.
//!
//! # Features
//!
//! Both are off by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `futures` | `futures_io::AsyncRead` for [`Input`], `AsyncWrite` for [`OutputPipe`], and `Stream` for [`WaitSet`] |
//! | `tokio` | `tokio::io::AsyncRead` for [`Input`], and `AsyncWrite` for [`OutputPipe`]. Async waits spend tokio's cooperative budget, so a loop over a source that is always ready lets other tasks run. A wait whose deadline has passed never yields |
//!
#![doc = include_str!("../docs/promises.md")]
#![deny(unsafe_code)]
// Badges on the items that need Windows or a feature. It takes a nightly rustdoc.
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    all(test, loom),
    allow(dead_code, unused_imports, reason = "the models stand in for parts")
)]
#![cfg_attr(
    not(any(feature = "futures", feature = "tokio", loom)),
    allow(dead_code, reason = "only the async I/O traits use some parts")
)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod budget;
mod engine;
mod future;
mod handle;
mod keys;
mod set;
mod source;
mod sys;
mod timeout;
mod wait;
#[cfg(windows)]
pub mod win32;

pub use engine::Line;
pub use future::{CancelOn, SourceFuture, WaitFuture, wait_for_handles_async};
pub use handle::{AllSignaled, Handle, MAX_HANDLES, Signaled, Waitable};
pub use set::{SetFuture, WaitSet};
pub use source::{Event, Input, OutputPipe, Process, Semaphore, Signals, Socket, Timer};
pub use sys::{InputKind, Signal};
pub use timeout::Timeout;
pub use wait::{wait_for_all_handles, wait_for_handles};

#[cfg(all(test, loom))]
#[path = "../tests/loom/mod.rs"]
mod loom_tests;

/// Compiles and runs the snippets in the README and the docs.
#[cfg(doctest)]
mod snippets {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/recipes.md")]
    struct Recipes;
    #[cfg(windows)]
    #[doc = include_str!("../docs/porting.md")]
    struct Porting;
}
