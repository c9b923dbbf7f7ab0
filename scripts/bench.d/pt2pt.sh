# shellcheck shell=bash
# figures, wall time and memory of osu_latency, osu_bw and osu_bibw beside OMB's

with_mpi mvapich
for program in osu_latency osu_bw osu_bibw; do
    is_chosen "$program" || continue
    beside_reference "$program"
    paired table | large_sizes >large
    target "$program: figure over OMB's from 64 KiB up, median size" "$(ratio <large)" within 0.03
    target "$program: figure over OMB's from 64 KiB up, worst size" "$(furthest <large)" within 0.05
    wall_time_target "$program"
    target "$program: a rank's peak memory less OMB's, in MB" "$(paired peak_megabytes | awk '{ print $3 - $4 }')" at-most 5
done
