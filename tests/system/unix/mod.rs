mod descriptors;
mod earlier_handlers;
mod faults;
mod full_screen;
mod handlers;
mod kept_answers;
mod many_sockets;
mod messages;
mod notices;
mod pipes_and_children;
mod plain_reads;
mod server;
mod signals;
mod terminal;

// These need seccomp or /proc.
#[cfg(target_os = "linux")]
mod quiet;
#[cfg(target_os = "linux")]
mod refusals;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod shared_pipes;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod strict_kernel;
