# shellcheck shell=bash
# osu_report on 1,000 result files, and its heat map of 1,024 nodes in a browser

with_mpi
seconds_of() {
    local start=$EPOCHREALTIME
    "$@" >/dev/null 2>errors || die "failed: $*"$'\n'"$(<errors)"
    echo "$start $EPOCHREALTIME" | awk '{ print $2 - $1 }'
}

mkdir repeats cases
for side in a b; do
    launch 2 "$MPI_BIN/osu_latency" --adaptive --json "$side.json" >/dev/null
    for ((copy = 0; copy < 500; copy++)); do
        cp "$side.json" "repeats/$side-$copy.json"
        cp "$side.json" "cases/$copy-$side-1.json"
    done
done
target "a report of 1,000 files, 500 launches each of two cases, in seconds" "$(seconds_of "$MPI_BIN/osu_report" repeats)" at-most 5
target "a report of 1,000 files, each a case of its own, in seconds" "$(seconds_of "$MPI_BIN/osu_report" cases)" at-most 5

awk 'BEGIN {
    printf "{\"format\": 1, \"runs\": [{\"benchmark\": \"osu_pairs\", \"rows\": ["
    for (rate = 0; rate < 2; rate++) for (a = 0; a < 1024; a++) for (b = 0; b < 1024; b++) if (rate ? a != b : a < b)
        printf "%s{\"size\": 8, \"value\": %f, \"unit\": \"%s\", \"iterations\": 9, \"series\": \"%d-%d\", \"from\": %d, \"to\": %d}\n",
            rows++ ? "," : "", 1 + rand() ^ 30, rate ? "MB/s" : "us", a, b, a, b
    print "]}]}"
}' >pairs.json
target "drawing the heat maps of 1,024 nodes, in seconds" "$(seconds_of "$MPI_BIN/osu_report" pairs.json)" at-most 3
have chromium || apt_install chromium
browser=(chromium --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --user-data-dir=profile)
[[ $EUID != 0 ]] || browser+=(--no-sandbox)
target "starting Chromium and painting them, in seconds" \
    "$(seconds_of "${browser[@]}" --window-size=1300,1800 --screenshot=page.png report.html)" at-most 3
