# shellcheck shell=bash
# osu_halo beside a bare C loop of the same calls, and the memory of osu_pairs

with_mpi
compile halo
for case in 8:100000 4096:20000 393216:1000; do
    bytes=${case%:*} count=${case#*:}
    interleave "launch 2 ${MPI_BIN@Q}/osu_halo --sizes $bytes -i $count -x $((count / 10)) --csv -" \
        "launch 2 ./halo $bytes $count"
    target "osu_halo at $bytes bytes over the C loop ($MPI)" "$(paired csv table | ratio)" within 0.03
done

USUAL_PAIRS=5 interleave "launch_weighed 2 ${MPI_BIN@Q}/osu_pairs" "launch_weighed 2 ${MPI_BIN@Q}/osu_bw -W 8 -m 1M:1M"
target "osu_pairs: a rank's peak memory less osu_bw's, in MB" "$(paired peak_megabytes | awk '{ print $3 - $4 }')" at-most 5
