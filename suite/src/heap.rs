//! Gives every benchmark of a suite the same allocator, whichever ran before it.
//!
//! glibc returns freed memory to the kernel until it has seen a larger block freed. An MPI that allocates in each
//! call then faults in each, so a reduction would read several times faster after any benchmark with larger buffers.

use std::hint::black_box;

/// Just below the largest block that glibc learns from.
const BLOCK_BYTES: usize = 31 << 20;

/// Unlike `mallopt`, this leaves alone whatever the user or the MPI has set. It touches no page.
pub fn keep_freed_memory() {
    drop(black_box(Vec::<u8>::with_capacity(BLOCK_BYTES)));
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::*;

    fn page_faults() -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        status.rsplit(") ").next().unwrap().split(' ').nth(7).unwrap().parse().unwrap()
    }

    #[test]
    fn temporary_buffers_fault_only_once() {
        let call = || drop(black_box([(); 3].map(|()| vec![1u8; 1 << 20])));
        keep_freed_memory();
        call();
        let before = page_faults();
        (0..10).for_each(|_| call());
        assert!(page_faults() - before < 10);
    }
}
