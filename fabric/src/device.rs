//! A rank's accelerator, and the engine that copies on it.

use std::{fs, mem};

use osu_rs_common::memory::{Accelerator, Card, Span, Stream};
use osu_rs_common::{Result, bail, machine};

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
            move_to(numa_node);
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

/// Keeps the rank, and so its host memory, next to its device, if it may run there at all.
fn move_to(numa_node: u32) {
    let near =
        fs::read_to_string(format!("/sys/devices/system/node/node{numa_node}/cpulist")).unwrap_or_default();
    let (near, allowed) =
        (machine::parse_cpu_list(near.trim()), machine::parse_cpu_list(&machine::cpu_list()));
    // SAFETY: all zeros is the empty set, each CPU lies within it, and Linux refuses a set that stays empty.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        let usable =
            near.into_iter().filter(|cpu| allowed.contains(cpu) && *cpu < libc::CPU_SETSIZE as usize);
        usable.for_each(|cpu| libc::CPU_SET(cpu, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}
