//! End-to-end tests, one module a topic. `scripts/test` runs them; `docs/testing.md` says how to add one.

mod adaptive;
mod buffers;
mod collectives;
mod compare;
mod contract;
mod cuda;
mod datatypes;
mod fabric;
mod failures;
mod figures;
mod injector;
mod install;
mod instruments;
mod neighbourhoods;
mod one_sided;
mod openshmem;
mod placement;
mod programs;
mod reference;
mod report;
mod results;
mod slurm;
mod suite;
mod sweeps;
mod usage;
mod validation;
