mod descriptors;
mod faults;
mod quiet;
mod seccomp;
mod signals;
mod terminal;
