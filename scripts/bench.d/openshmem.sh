# shellcheck shell=bash
# what the instrument adds to an 8-byte OpenSHMEM put, beside a bare C loop

with_mpi openmpi
MPI_CC=$(dirname "$MPI_CC")/oshcc compile shmem_put
# Open MPI 4.1 otherwise crashes in shmem_finalize.
export OMPI_MCA_memory=^patcher
interleave "launch 2 ${MPI_BIN@Q}/osu_oshm_put -m 8:8 -i 2000000 -x 200000 --csv - heap" "launch 2 ./shmem_put 8 2000000"
target "osu_oshm_put at 8 bytes over the C loop" "$(paired csv table | ratio)" within 0.03
