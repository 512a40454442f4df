//! The calls to the system. `system` has those that differ, and must supply the names listed below.

#[cfg_attr(all(test, loom), path = "../../../../tests/loom/os.rs", allow(unused_attributes))]
#[cfg_attr(all(target_os = "linux", not(waitany_posix)), path = "linux/mod.rs")]
#[cfg_attr(any(not(target_os = "linux"), waitany_posix), path = "posix/mod.rs")]
pub(crate) mod system;
pub(super) mod terms;
pub(super) mod thread;

// Waiting on descriptors: for a list, for a set and for the reactor. A `Notifier` ends such a wait.
pub(super) use system::{Notifier, OneShotPoller, Poller, poll};
// A process's exit, a pipe's room, and the end of a FIFO.
pub(super) use system::{
    is_at_fragile_end, is_named_fifo, is_one_free_byte_writable, reopen, reveal_end, watch_exit,
};
