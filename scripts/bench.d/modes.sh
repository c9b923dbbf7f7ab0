# shellcheck shell=bash
# wall time beside OMB's with percentiles, result files and ten times the largest size; and on 64 ranks

with_mpi mvapich
for program in osu_bw osu_allreduce osu_ialltoall; do
    is_chosen "$program" || continue
    theirs=$(reference "$program")
    USUAL_PAIRS=5 interleave "launch 2 ${MPI_BIN@Q}/$program -z --json results.json" "launch 2 ${theirs@Q} -z"
    wall_time_target "$program -z --json"
done
for command in "osu_latency -m 41943040:41943040 -i 20" "osu_alltoall -m 10485760:10485760" "osu_put_latency -m 41943040:41943040 -i 20"; do
    read -ra words <<<"$command"
    is_chosen "${words[0]}" || continue
    USUAL_PAIRS=5 beside_reference "${words[@]}"
    wall_time_target "${words[0]} at ten times its largest size"
done

# OMB's MPI spins, and would take minutes with more ranks than cores.
is_chosen osu_allreduce || exit 0
with_mpi openmpi
many="--oversubscribe ${MPI_BIN@Q}"
USUAL_PAIRS=3 interleave "launch 64 $many/osu_allreduce -m 4:4 -i 10 -x 0 -c --json results.json" "launch 64 $many/osu_hello"
target "osu_allreduce -c --json on 64 ranks, one short size: wall time over osu_hello's" "$(paired seconds | ratio)" at-most 1.25
