//! What the hardware gives ranks 0 and 1 with no MPI between them: a cache line bounced through shared memory.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{process, ptr};

use crate::peers::Peers;
use crate::{clock, stats};

/// A line's cost depends on which slice of the cache holds it, so several take turns.
const LINES: usize = 32;
const LINE_BYTES: usize = 128;
const BYTES: usize = LINES * LINE_BYTES;
const ROUND_TRIPS: u64 = 32;
const PATIENCE_SECONDS: f64 = 0.05;

/// The one-way time in microseconds, on rank 0, unless the two cannot share memory or keep their cores.
pub fn measure(peers: &dyn Peers) -> Option<f64> {
    // An anonymous file leaves nothing behind, however the job ends.
    let name = format!("osu-rs-floor-{}-{}", process::id(), clock::now());
    let created = if peers.rank() == 0 { create(&name) } else { None };
    let link = created.as_ref().map(|file| format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()));
    let (link, name) = peers.share(0, (link, name));
    let file = if peers.rank() == 1 { link.and_then(|link| open(&link, &name)) } else { created };
    let lines = file.as_ref().and_then(Lines::map);
    if peers.first(peers.rank() < 2 && lines.is_none()).is_some() {
        return None;
    }
    lines?.bounce(peers.rank() as u64)
}

fn create(name: &str) -> Option<File> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let file = unsafe {
        let descriptor = libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    file.set_len(BYTES as u64).ok().map(|()| file)
}

fn open(link: &str, name: &str) -> Option<File> {
    // In another PID namespace the link would lead to some other process's file.
    let is_ours = fs::read_link(link).ok()?.to_string_lossy().contains(name);
    is_ours.then(|| File::options().read(true).write(true).open(link).ok())?
}

struct Lines(*mut u8);

impl Lines {
    fn map(file: &File) -> Option<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_POPULATE);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), BYTES, access, flags, file.as_raw_fd(), 0) };
        (start != libc::MAP_FAILED).then(|| Self(start.cast()))
    }

    fn bounce(&self, rank: u64) -> Option<f64> {
        let began = clock::now();
        let mut one_way = Vec::with_capacity(LINES);
        for index in 0..LINES {
            // SAFETY: the line is aligned and within the mapping, and both ranks use it atomically.
            let line = unsafe { AtomicU64::from_ptr(self.0.add(index * LINE_BYTES).cast()) };
            let start = clock::now();
            for trip in 0..ROUND_TRIPS {
                let turn = 2 * trip + rank;
                let mut spins = 0u16;
                while line.load(Relaxed) != turn {
                    spins = spins.wrapping_add(1);
                    if spins == 0 && clock::seconds_since(began) > PATIENCE_SECONDS {
                        return None;
                    }
                }
                line.store(turn + 1, Relaxed);
            }
            // The first turn on a line waits for nothing.
            one_way.push(clock::seconds_since(start) * 1e6 / (2 * (ROUND_TRIPS - 1)) as f64);
        }
        Some(stats::median(&one_way))
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.0.cast(), BYTES) };
    }
}
