//! An allocator that counts. A program has to install it with `#[global_allocator]`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);
static REFUSED_SIZE: AtomicUsize = AtomicUsize::new(usize::MAX);

pub struct CountingHeap;

unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= REFUSED_SIZE.load(Relaxed) {
            return std::ptr::null_mut();
        }
        ALLOCATIONS.fetch_add(1, Relaxed);
        BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(address, layout) }
    }
}

#[allow(dead_code, reason = "the benchmarks have no use for it")]
pub fn refusing_allocations_from<T>(size: usize, act: impl FnOnce() -> T) -> T {
    REFUSED_SIZE.store(size, Relaxed);
    let result = act();
    REFUSED_SIZE.store(usize::MAX, Relaxed);
    result
}

/// How many there have been, in all threads.
pub fn allocations() -> usize {
    let count = ALLOCATIONS.load(Relaxed);
    assert!(count > 0, "CountingHeap is not installed");
    count
}

/// How many are in use.
pub fn heap_bytes() -> usize {
    allocations();
    BYTES.load(Relaxed)
}
