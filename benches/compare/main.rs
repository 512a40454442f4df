//! waitany beside the raw calls and its peers. `scripts/bench` runs it; `docs/performance.md` has
//! the method. An argument picks the rows whose titles contain it.

#![allow(clippy::incompatible_msrv, reason = "`io::pipe` is newer than the library's oldest Rust")]

#[cfg_attr(all(unix, not(target_os = "linux")), allow(dead_code, reason = "it has fewer rows"))]
mod cycle;
#[path = "../../tests/support/heap.rs"]
mod heap;
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(unix, path = "unix.rs")]
mod os;
mod portable;
mod streams;
mod table;

#[global_allocator]
static HEAP: heap::CountingHeap = heap::CountingHeap;

fn main() -> std::io::Result<()> {
    if os::run_as_helper()? {
        return Ok(());
    }
    println!("| Work | Who | Median | Ratio | {} |\n|---|---|--:|--:|--:|", os::ACTIVITY);
    os::run()?;
    streams::sockets()?;
    if cfg!(waitany_posix) {
        return Ok(());
    }
    streams::run()?;
    portable::run()
}
