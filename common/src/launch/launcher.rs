//! What the launcher says of the job, which MPI must confirm.

use std::env;

use crate::sets;

pub struct Launcher {
    name: &'static str,
    pub rank: usize,
    pub ranks: usize,
}

/// The innermost first: `mpirun` in a Slurm job starts its daemons with `srun`.
const KNOWN: [(&str, &str, &str); 3] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"),
    (
        "PMI_RANK",
        "PMI_SIZE",
        "a PMI launcher (the mpirun of MPICH, MVAPICH or Intel MPI, or srun --mpi=pmi2)",
    ),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "Slurm's srun, with an --mpi type that this MPI does not speak"),
];

impl Launcher {
    /// The launcher, if it has started several ranks.
    pub fn of_several() -> Option<Self> {
        let number = |name| env::var(name).ok()?.parse().ok();
        let read = |(rank, ranks, name)| Some(Self { name, rank: number(rank)?, ranks: number(ranks)? });
        KNOWN.into_iter().find_map(read).filter(|launcher| launcher.ranks > 1)
    }

    /// For when MPI has found each rank alone.
    pub fn mismatch(&self, library: &str) -> String {
        let hint = sets::hint_for_launcher().map(|hint| format!(" {hint}")).unwrap_or_default();
        format!(
            "wrong launcher: {} ranks were started by {}, but this program runs on {library}, which finds each \
             rank alone. Use that MPI's own launcher, or rebuild with MPICC set to the launcher's MPI.{hint}",
            self.ranks, self.name,
        )
    }
}
