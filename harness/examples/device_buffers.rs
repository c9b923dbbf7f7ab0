//! Passes device memory round a ring, and checks it: `mpirun -np 2 device_buffers -d cuda`.
//!
//! The MPI must be GPU-aware. Without `-d` the same code runs on host memory.

use osu_rs_harness::State;
use osu_rs_harness::mpi::point_to_point::send_receive_into;
use osu_rs_harness::mpi::traits::*;

fn ring(state: &mut State) {
    let (comm, count) = (state.comm(), state.arg(0));
    let [previous, next] =
        [comm.size() - 1, 1].map(|step| comm.process_at_rank((comm.rank() + step) % comm.size()));
    let (outgoing, mut incoming) = (state.array(comm.rank(), count), state.array(-1, count));
    state.set_bytes_processed(count * size_of::<i32>());
    state.iter(|| send_receive_into(&outgoing, &next, &mut incoming, &previous));
    if incoming.to_vec() != vec![previous.rank(); count] {
        state.skip_with_error("the data is not the previous rank's");
    }
}

osu_rs_harness::main!(ring.each_arg([24, 1 << 10, 1 << 20]));
