mod buffered_results;
mod descriptor_limits;
mod descriptors;
mod full_screen;
mod many_sockets;
mod message_sockets;
mod pipes_and_children;
mod plain_reads;
mod processes;
mod server;
mod signals;
mod terminal;

// These need seccomp or /proc.
#[cfg(target_os = "linux")]
mod failing_calls;
#[cfg(target_os = "linux")]
mod idle_cost;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod shared_pipes;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod strict_kernel;
