# shellcheck shell=bash
# memory of a hundred million iterations beside that of a thousand

with_mpi
one_size="launch_weighed 2 ${MPI_BIN@Q}/osu_latency -m 1:1 --json results.json"
USUAL_PAIRS=1 interleave "$one_size -i 100000000" "$one_size -i 1000"
# Two launches of one command differ by a few hundred kilobytes; a byte for each iteration would add 100 MB.
target "osu_latency: peak memory with -i 100000000 less with -i 1000, in MB" \
    "$(paired peak_megabytes | awk '{ print $3 - $4 }')" at-most 1
