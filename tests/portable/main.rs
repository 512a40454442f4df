//! The promises that hold on every system. The few differences are named where they matter.

#[path = "../support/mod.rs"]
mod support;

mod adapters;
mod api;
mod busy_peers;
mod cancellation;
mod communicate;
mod ctrl_c;
mod events;
mod examples;
#[cfg(feature = "tokio")]
mod exit;
#[cfg(feature = "futures")]
mod feature_futures;
#[cfg(feature = "tokio")]
mod feature_tokio;
mod input;
mod lapses;
mod lines;
mod lists;
mod load;
mod model;
mod output_pipe;
mod panics;
mod processes;
mod races;
mod recipes;
mod resources;
mod semaphores;
mod server;
mod sets;
mod sets_async;
mod sets_sharing;
mod shutdown;
mod signals;
mod sockets;
mod standard_streams;
#[cfg(feature = "tokio")]
mod stdio_server;
#[cfg(feature = "tokio")]
mod stream_queue;
mod time;
mod timers;
mod wait_all;
mod wakers;

#[global_allocator]
static HEAP: support::CountingHeap = support::CountingHeap;
