# shellcheck shell=bash
# osu_latency and osu_allreduce beside the Intel MPI Benchmarks, on Intel MPI

with_mpi intel
# IMB's figure is in its third column, or for a collective the mean over ranks in its fifth.
imb_table() { awk '$1 ~ /^[1-9][0-9]*$/ && NF >= 4 { print $1, (NF == 5 ? $5 : $3) }' "$1"; }

for names in osu_latency:PingPong osu_allreduce:Allreduce; do
    program=${names%:*}
    is_chosen "$program" || continue
    USUAL_PAIRS=11 interleave "launch 2 ${MPI_BIN@Q}/$program -m :4M --adaptive" "launch 2 ${MPI_CC%/*}/IMB-MPI1 ${names#*:}"
    # IMB's counts and buffers are not OMB's, so the figures agree only roughly.
    target "$program --adaptive: figure over IMB's, median size" "$(paired table imb_table | ratio)" within 0.15
    target "$program --adaptive: wall time over IMB's" "$(paired seconds | ratio)" at-most 1.05
done
