//! `select()` for Windows kernel objects, with the same API on Linux, macOS and FreeBSD.
//!
//! Write one loop over events, timers, child processes, console input, pipes, sockets and Ctrl-C,
//! blocking or async. Nothing polls, there is no 64-handle limit on a set, and you write no
//! `unsafe`. It has [not yet run on real Windows or macOS](guide::platforms#where-it-has-run).
//!
#![doc = concat!("```no_run\n", include_str!("../examples/first_loop.rs"), "```")]
//!
//! The guide has [recipes](guide::recipes), [promises](guide::promises),
//! [platform differences](guide::platforms), and [porting](guide::porting) from Win32,
//! prompt_toolkit and .NET.
//!
//! # Ways to wait
//!
//! | For | Blocking | Async |
//! |---|---|---|
//! | one source or [`Handle`] | its `wait` | its `wait_async` |
//! | the first of a list of up to 64 | [`wait_for_handles`] | [`wait_for_handles_async`] |
//! | any number, taking turns | [`WaitSet::wait`] | [`WaitSet::wait_async`] |
//! | all of a list of up to 64 | [`wait_for_all_handles`] | |
//!
//! # Things to wait for
//!
//! A wait returns when a source is *signaled*, which is Windows' word for ready.
//!
//! | Source | Is signaled | Until |
//! |---|---|---|
//! | [`Event`] | once it is set | `reset`, or a wait if it is auto-reset |
//! | [`Semaphore`] | while its count is above 0 | waits have taken the count, one each |
//! | [`Timer`] | once it is due | `tick` or `set` |
//! | [`Process`] | once it has exited | |
//! | [`Input`] | when it has new data, end of file or an error | it is read. An unfinished line that `read_line` has buffered does not count |
//! | [`OutputPipe`] | when nothing is queued; a Unix pipe, when it has room | writes change that |
//! | [`Socket`] | when it is readable; its `writable()`, when it is writable | reads or writes change that |
//! | [`Signals`] | once a signal has arrived | `take` |
//! | any Win32 handle, as a [`Handle`] | as in Win32 | as in Win32 |
//! | any Unix descriptor, as a [`Handle`] | when it is readable, hung up or in error | reads change that |
//!
//! On Windows, the `win32` module adds named objects, mutexes and window messages.
//!
//! # Traps
//!
//! - **Most sources stay signaled after a wait**, so the next wait returns at once. Clear them as
//!   the table says, or remove them from the set. Otherwise your loop spins.
//! - **A timeout is not an error.** `event.wait(timeout)?;` ignores the `false` that reports it.
//! - **A caught Ctrl-C interrupts only the waits that list its [`Signals`].** It does not interrupt
//!   [`Input::read_line`], so a timed prompt would go on, and take the default that the user tried
//!   to stop. Wait for both, and read with a zero timeout, as the example above does.
//! - **A child's exit can be reported before its last lines.** They are still in the pipe, so go on
//!   reading until [`Line::End`].
//! - **A wait returns a signaled source even after its deadline.** So a deadline never ends a loop
//!   over a busy source. Put a [`Timer`] in the set, or first in the list.
//! - **An empty list returns at once, but an empty set waits** until its timeout.
//! - **[`Timer::set`] clears** the timer's signal, while [`Event::set`] signals the event.
//!
//! # Features
//!
//! Both are off by default.
//!
//! - `futures` adds `AsyncRead` for [`Input`], `AsyncWrite` for [`OutputPipe`], and `Stream` for
//!   [`WaitSet`].
//! - `tokio` adds tokio's `AsyncRead` and `AsyncWrite`. Async waits also spend tokio's cooperative
//!   budget, so a loop over a busy source lets other tasks run. A wait whose deadline has passed
//!   never yields.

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
pub mod guide;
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

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
