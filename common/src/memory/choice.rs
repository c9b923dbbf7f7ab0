//! Which memory a run uses, from `-d` and the two positionals.

use std::env;

use super::{Accelerator, Host, Memory};
use crate::options::Options;
use crate::{Result, keywords};

keywords! {
    /// A positional: where one side's buffers live.
    pub enum Place { Host = "H", Device = "D", Managed = "M", ManagedOnDevice = "MD", ManagedOnHost = "MH" }
}

/// This process's place among the job's ranks on its node, as its launcher says.
pub fn local_rank() -> Option<usize> {
    const NAMES: [&str; 9] = [
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MVP_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "MPI_LOCALRANKID",
        "PALS_LOCAL_RANKID",
        "FLUX_TASK_LOCAL_ID",
        "LOCAL_RANK",
        "SLURM_LOCALID",
        "SLURM_PROCID",
    ];
    NAMES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok())
}

/// The memory of both sides. It is opened before MPI starts, which binds itself to the current device.
#[derive(Clone, Default)]
pub struct Devices {
    accelerator: Option<(Accelerator, &'static dyn Memory)>,
    places: Option<[Place; 2]>,
    pub notes: Vec<String>,
}

impl Devices {
    pub fn open(options: &Options) -> Result<Self> {
        let places =
            options.places.unwrap_or([options.accelerator.map_or(Place::Host, |_| Place::Device); 2]);
        let is_managed = places.iter().any(|place| !matches!(place, Place::Host | Place::Device));
        let accelerator = match options.accelerator {
            _ if is_managed => Accelerator::Managed,
            Some(named) => named,
            None if places == [Place::Host; 2] => return Ok(Self::default()),
            None => match Accelerator::present()? {
                None => {
                    let note = "this node has no accelerator, so D stands for host memory";
                    return Ok(Self { notes: vec![note.into()], ..Self::default() });
                }
                Some(present) => present,
            },
        };
        Ok(Self {
            accelerator: Some((accelerator, accelerator.open_for(local_rank().unwrap_or(0))?.memory())),
            places: Some(places),
            notes: Vec::new(),
        })
    }

    /// The accelerator that holds any side's buffers.
    pub fn accelerator(&self) -> Option<Accelerator> {
        self.accelerator.filter(|_| self.places != Some([Place::Host; 2])).map(|(accelerator, _)| accelerator)
    }

    /// Side 0 is that of rank 0 or of the senders, and side 1 that of their partners.
    pub fn place(&self, side: usize) -> Place {
        self.places.map_or(Place::Host, |places| places[side])
    }

    pub fn memory(&self, side: usize) -> &'static dyn Memory {
        match self.accelerator {
            Some((_, memory)) if self.place(side) != Place::Host => memory,
            _ => &Host,
        }
    }

    /// What follows `MPI` in a title.
    pub fn title_suffix(&self) -> String {
        self.accelerator().map_or_else(String::new, |name| format!("-{}", name.to_string().to_uppercase()))
    }
}
