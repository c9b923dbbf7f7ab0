# shellcheck shell=bash
# a clean release build on two cores

use_mpi "$CHOSEN_MPI"
need_compilers
need_libclang
mpi_cargo fetch -q
start=$SECONDS
MPI_TARGET=$WORK/clean CARGO_INCREMENTAL=0 mpi_cargo build -q --release --jobs 2
target "cargo build --release with two jobs, in seconds" $((SECONDS - start)) at-most 240
