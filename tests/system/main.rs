//! What only one system has: foreign objects, consoles and terminals, and injected faults.

#[path = "../support/mod.rs"]
mod support;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
