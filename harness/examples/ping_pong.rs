//! A round trip between every two ranks: `mpirun -np 2 ping_pong`.

use osu_rs_harness::State;
use osu_rs_harness::mpi::traits::*;

fn round_trip(state: &mut State) {
    let (comm, bytes) = (state.comm(), state.arg(0));
    let (outgoing, mut incoming) = (state.array(1u8, bytes), state.array(0u8, bytes));
    let peer = comm.process_at_rank(1 - comm.rank());
    // An iteration moves the message twice.
    state.set_bytes_processed(2 * bytes);
    if comm.rank() == 0 {
        state.iter(|| {
            peer.send(&outgoing);
            peer.receive_into(&mut incoming);
        });
    } else {
        state.iter(|| {
            peer.receive_into(&mut incoming);
            peer.send(&outgoing);
        });
    }
}

osu_rs_harness::main!(round_trip.range(1, 1 << 20).all_pairs().no_iter_barrier().timing_root_rank());
