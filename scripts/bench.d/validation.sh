# shellcheck shell=bash
# wall time with -c beside OMB's

validation_target() {
    is_chosen "$1" || return 0
    beside_reference "$1" -c
    target "$1 -c: wall time over OMB's" "$(paired seconds | ratio)" at-most "$2"
}

with_mpi mvapich
# OMB's takes a minute.
USUAL_PAIRS=1 validation_target osu_latency 0.1
USUAL_PAIRS=3 validation_target osu_bw 0.5
# The neighbourhood programs need three ranks, and barriers move no data.
for program in $(find "$OMB/collective" -type f -printf '%f\n' | grep -vE 'neighbor|barrier' | sort); do
    USUAL_PAIRS=1 validation_target "$program" 0.5
done
