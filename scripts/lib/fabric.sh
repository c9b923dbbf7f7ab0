# shellcheck shell=bash
# What the groups that measure bm_perf_benchmark share. None of it needs MPI.

if [[ $BUILD ]]; then
    need_compilers
    (cd "$ROOT" && cargo build -q --release -p osu-rs-fabric)
fi

fabric() { "$TARGET/release/bm_perf_benchmark" -bw "$@"; }

# A reader: each direction, and its sum over the ranks.
sums() { awk '/^# sum / { print $3, $4 }' "$1"; }

# rate_targets TEXT LEAST_RATIO READER_OF_B: one target for each direction of the last `interleave`.
rate_targets() {
    local direction ratio ours theirs
    paired sums "$3" | grep . >rates
    while read -r direction ratio ours theirs; do
        target "$(printf '%s, %s (%.4g and %.4g GB/s)' "$1" "$direction" "$ours" "$theirs")" "$ratio" at-least "$2"
    done <rates
}
