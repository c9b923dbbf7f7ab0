//! Where buffers live. A benchmark sees [`Span`]s, and never learns which [`Memory`] is behind them.

mod choice;
mod cuda;
mod evict;
mod host;
mod span;

pub use choice::{Accelerator, Devices, Place, local_rank};
pub(crate) use host::use_threads;
pub use host::{Host, threads_for};
pub use span::{Buffer, Span};

use crate::Result;
use crate::pattern::Pattern;
use crate::results::Device;

/// Memory that has no kernels of ours is filled and checked through the host in pieces of this size.
const STAGE_BYTES: usize = 4 << 20;

/// One kind of memory on one device. Every call has finished its work when it returns.
pub trait Memory: Sync {
    /// As users know it: `host`, `cuda`, ...
    fn name(&self) -> &'static str;

    /// The device that holds it; none for the host's own memory.
    fn device(&self) -> Option<Device>;

    /// The bytes that can still be allocated.
    fn available(&self) -> Result<u64>;

    /// `bytes` is not 0.
    fn allocate(&self, bytes: usize) -> Result<*mut u8>;

    /// # Safety
    /// The arguments are those of one call of `allocate`, and nothing uses the memory any more.
    unsafe fn free(&self, start: *mut u8, bytes: usize);

    /// `bytes` is as long as the span. This and the calls below get only spans of this memory, none empty.
    fn write(&self, span: Span, bytes: &[u8]) -> Result<()>;

    fn read(&self, span: Span, bytes: &mut [u8]) -> Result<()>;

    fn set(&self, span: Span, byte: u8) -> Result<()> {
        let stage = vec![byte; span.len().min(STAGE_BYTES)];
        span.chunks(STAGE_BYTES).try_for_each(|(_, piece)| self.write(piece, &stage[..piece.len()]))
    }

    fn fill(&self, span: Span, pattern: &Pattern) -> Result<()> {
        let mut stage = vec![0; span.len().min(STAGE_BYTES)];
        span.chunks(STAGE_BYTES).try_for_each(|(offset, piece)| {
            pattern.write(offset, &mut stage[..piece.len()]);
            self.write(piece, &stage[..piece.len()])
        })
    }

    /// The offset of the first byte that is not the pattern's.
    fn first_difference(&self, span: Span, pattern: &Pattern) -> Result<Option<usize>> {
        let mut stage = vec![0; span.len().min(STAGE_BYTES)];
        for (offset, piece) in span.chunks(STAGE_BYTES) {
            self.read(piece, &mut stage[..piece.len()])?;
            if let Some(index) = pattern.first_difference(offset, &stage[..piece.len()]) {
                return Ok(Some(offset + index));
            }
        }
        Ok(None)
    }

    /// Drives the spans out of every cache, for `--buffers cold`.
    fn evict(&self, _spans: &[Span]) -> Result<()> {
        crate::bail!("--buffers cold is not possible on {} memory", self.name())
    }
}

/// Work that a buffer needs on its way to or from the communication library, inside the timed interval.
pub trait Transit: Sync {
    /// The span is about to be sent.
    fn leave(&self, span: Span);
    /// The span has just been received.
    fn arrive(&self, span: Span);
}
