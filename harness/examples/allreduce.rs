//! A sum over all ranks, and over those of each node: `mpirun -np 4 allreduce`.

use std::process::ExitCode;

use osu_rs_harness::mpi::collective::SystemOperation;
use osu_rs_harness::mpi::traits::*;
use osu_rs_harness::{Bench, State};

fn allreduce(state: &mut State) {
    let (comm, count) = (state.comm(), state.arg(0));
    let (ones, mut sums) = (vec![1f32; count], vec![0f32; count]);
    state.set_bytes_processed(size_of_val(&ones[..]));
    state.iter(|| comm.all_reduce_into(&ones, &mut sums, SystemOperation::sum()));
    if sums.iter().any(|&sum| sum != comm.size() as f32) {
        state.skip_with_error("the sum is wrong");
    }
}

fn main() -> ExitCode {
    let bench = |name| Bench::new(name, allreduce).each_arg([1, 1 << 10, 1 << 20]);
    osu_rs_harness::run([bench("world"), bench("node").communicators(|world| Some(world.split_shared(0)))])
}
