//! A rank's accelerator, and the engine that copies on it.

use std::mem;

use osu_rs_common::memory::{Accelerator, Card, Span, Stream};
use osu_rs_common::{Result, bail, cpus};

use crate::settings::{EngineChoice, Settings};

/// Up to this size, a copy engine's cost for each block outweighs its better use of the host's bus.
const MOST_KERNEL_BLOCK_BYTES: usize = 256 << 10;

/// Destination and source.
pub type Copy<'a> = (Span<'a>, Span<'a>);

#[derive(Clone, Copy)]
pub struct Device {
    pub card: &'static Card,
    pub index: usize,
    engine: EngineChoice,
}

impl Device {
    /// The ranks of a node take its devices in turn, from `--device` on.
    pub fn open(settings: &Settings, local_rank: usize) -> Result<Option<Self>> {
        let accelerator = match settings.options.accelerator {
            None => Accelerator::present()?,
            named @ Some(Accelerator::Cuda | Accelerator::Rocm | Accelerator::Ascend) => named,
            Some(other) => bail!("--accelerator takes cuda, rocm or ascend here, and not {other}"),
        };
        let Some(accelerator) = accelerator else { return Ok(None) };
        let (first, count) = (settings.first_device, accelerator.count()?);
        let index = if first < count { (first + local_rank) % count } else { first };
        let card = accelerator.open(index)?;
        if settings.engine == EngineChoice::Kernel && !card.has_kernels() {
            bail!("--engine kernel needs CUDA, and this node has {accelerator}");
        }
        if let Some(numa_node) = card.memory().device().and_then(|device| device.numa_node) {
            // This puts the rank's host memory next to its device too.
            let allowed = cpus::allowed();
            cpus::bind(cpus::of_numa_node(numa_node).into_iter().filter(|cpu| allowed.contains(cpu)));
        }
        Ok(Some(Self { card, index, engine: settings.engine }))
    }

    pub fn name(self) -> String {
        let name = self.card.memory().device().map(|device| device.name).unwrap_or_default();
        format!("{}, {name}", self.card.accelerator())
    }

    /// Pins host memory until the process ends.
    pub fn pin(self, span: Span<'static>) -> Result<()> {
        if span.is_empty() { Ok(()) } else { self.card.register(span).map(mem::forget) }
    }

    pub fn uses_kernel(self, copies: &[Copy]) -> bool {
        match (self.engine, copies) {
            (EngineChoice::Auto, [(to, from), _, ..]) if self.card.has_kernels() => {
                to.len() <= MOST_KERNEL_BLOCK_BYTES
                    || (to.memory().is_on_card() && from.memory().is_on_card())
            }
            (engine, _) => engine == EngineChoice::Kernel,
        }
    }
}

#[inline(always)]
pub fn start(stream: &mut Stream, copies: &[Copy], by_kernel: bool) -> Result<()> {
    if by_kernel { stream.copy_by_kernel(copies) } else { stream.copy_batch(copies) }
}
