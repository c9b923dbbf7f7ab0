# shellcheck shell=bash
# figures and wall time of every program that runs on two ranks, beside OMB's

with_mpi mvapich
for program in $(find "$OMB" -type f -printf '%f\n' | grep -vE 'neighbor|_fan_' | sort); do
    is_chosen "$program" || continue
    flags=()
    # Its default three threads crawl on two cores.
    if [[ $program == osu_latency_mt ]]; then flags=(-t 1:1); fi
    USUAL_PAIRS=9 beside_reference "$program" "${flags[@]}"

    paired table >figures
    if [[ -n $(large_sizes <figures) ]]; then
        target "$program: figure over OMB's from 64 KiB up, median size" "$(large_sizes <figures | ratio)" within 0.05
    fi
    if [[ -s figures && $program != *bw* ]]; then
        target "$program: latency over OMB's up to 8 KiB, median size" "$(awk '$1 <= 8192' figures | ratio)" at-most 1.03
    fi
    wall_time_target "$program"
done
