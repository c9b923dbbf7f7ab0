//! Write an MPI benchmark in a few lines of safe Rust, and run it on the measuring loop of osu-rs.
//!
//! ```no_run
//! use osu_rs_harness::{State, mpi::collective::SystemOperation, mpi::traits::*};
//!
//! fn allreduce(state: &mut State) {
//!     let (comm, count) = (state.comm(), state.arg(0));
//!     let (ones, mut sums) = (state.array(1f32, count), state.array(0f32, count));
//!     state.set_bytes_processed(4 * count);
//!     state.iter(|| comm.all_reduce_into(&ones, &mut sums, SystemOperation::sum()));
//! }
//!
//! osu_rs_harness::main!(allreduce.each_arg([1, 1024, 1 << 20]));
//! ```
//!
//! Build it with `--release`, and start it with `mpirun`. It takes Google Benchmark's flags; `--help` lists them.
//!
//! - [`main!`] registers functions, and [`run`] closures too.
//! - [`Bench`] has the options: arguments, timing modes, counts, repetitions, pairs and communicators.
//! - [`State`] is what the body is given, [`Timer`] stops or replaces the clock, and [`Array`] is a buffer on
//!   the host or a GPU.
//! - [`mpi`] makes the calls.
//!
//! An MPI outside the system's directories is found at run time if your `build.rs` calls
//! `osu_rs_build::link_mpi()`.

mod benchmark;
mod comm;
mod datatype;
mod failure;
#[doc(hidden)]
pub mod identity;
#[deny(missing_docs)]
mod library;
mod pair;
mod peers;
mod program;
#[doc(hidden)]
pub mod raw;
mod transfers;
mod tuning;
mod window;
mod world;

pub use library::{Array, Bench, State, Timer, run};
pub use mpi;

// What the other crates of osu-rs are built on. It may change in any release.
#[doc(hidden)]
pub use {
    benchmark::{Benchmark, Setting},
    comm::{Comm, OwnedComm},
    datatype::{Message, Shape},
    failure::device_advice,
    pair::Pair,
    program::{Launch, describe_run, run_program},
    transfers::{Direction, InFlight, Partitioned, Persistent, Receives, Sends, Transfer},
    tuning::DynamicTuning,
    window::{Lock, Window},
    world::{Threads, World},
};
