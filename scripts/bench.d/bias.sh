# shellcheck shell=bash
# what the instrument adds to an 8-byte ping-pong, beside a bare C loop

with_mpi
compile pingpong
# The table's two decimals are too coarse at this size.
interleave "launch 2 ${MPI_BIN@Q}/osu_latency -m 8:8 -i 200000 -x 20000 --csv -" "launch 2 ./pingpong 8 200000"
target "osu_latency at 8 bytes over the C loop ($MPI)" "$(paired csv table | ratio)" within 0.02
