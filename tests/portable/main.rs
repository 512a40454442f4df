//! The promises that hold on every system. The few differences are named where they matter.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod busy_peers;
mod cancellation;
mod communicate;
mod docs;
mod events;
mod examples;
#[cfg(feature = "futures")]
mod feature_futures;
#[cfg(feature = "tokio")]
mod feature_tokio;
mod input;
mod lines;
mod lists;
mod model;
#[cfg(feature = "tokio")]
mod output_at_exit;
mod output_pipe;
mod panics;
mod pending_waits_at_exit;
mod processes;
mod races;
mod recipes;
mod resources;
mod semaphores;
mod server;
mod sets;
mod sets_async;
mod sets_sharing;
mod signals;
mod sockets;
mod stale_wakes;
mod standard_streams;
mod std_traits;
#[cfg(feature = "tokio")]
mod stdio_server;
#[cfg(feature = "tokio")]
mod stdout_queue;
mod timeouts;
mod timers;
mod wait_all;
mod waker_chains;
mod wakers;

#[global_allocator]
static HEAP: support::CountingHeap = support::CountingHeap;
