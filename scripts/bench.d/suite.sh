# shellcheck shell=bash
# wall time, figures and spread of osu_suite beside the programs launched one by one

with_mpi mvapich
# Those of OMB's programs that finish on two ranks and print a table.
mapfile -t programs < <(find "$OMB" -type f -printf '%f\n' | grep -vE 'neighbor|_fan_|_mt$|init|hello' | grep -E "$ONLY" | sort)

suite() { launch 2 "$MPI_BIN/osu_suite" "${programs[@]}" --csv -; }

ours_one_by_one() {
    for program in "${programs[@]}"; do launch 2 "$MPI_BIN/$program" --csv - || return; done
}

# Prints lines of PROGRAM:SIZE FIGURE FLOOR.
rows() { awk -F, '$1 == "benchmark" { for (i = 1; i <= NF; i++) at[$i] = i; next } { print $1 ":" $2, $3, $at["floor_us"] }' "$@"; }

floor() { launch 2 "$MPI_BIN/osu_latency" -m 1:1 -i 1 --csv - | rows | cut -d' ' -f3; }

# Prints the same lines, with two floors, and the time of OMB's launches alone.
# OMB records no floor, so one is taken before and after each of its programs.
theirs_one_by_one() {
    local before after path start
    after=$(floor)
    for program in "${programs[@]}"; do
        before=$after path=$(reference "$program") start=$EPOCHREALTIME
        launch 2 "$path" >printed || return
        echo "time $start $EPOCHREALTIME"
        after=$(floor)
        table printed | sed "s/.*/$program:& $before $after/"
    done
}
their_seconds() { awk '$1 == "time" { sum += $3 - $2 } END { print "seconds", sum }' "$1"; }

# spread FLOOR: of the lines whose floors are all near that one, prints each row's relative standard deviation.
spread() {
    awk -v usual="$1" '
        $1 == "time" { next }
        { for (i = 3; i <= NF; i++) if ($i > 1.5 * usual || $i < usual / 1.5) next }
        { n[$1]++; sum[$1] += $2; squares[$1] += $2 * $2 }
        END {
            for (row in n) {
                mean = sum[row] / n[row]
                excess = squares[row] - n[row] * mean * mean
                if (n[row] >= 3 && excess > 1e-12) print row, sqrt(excess / (n[row] - 1)) / mean
            }
        }' | sort
}

USUAL_PAIRS=10 interleave suite theirs_one_by_one
target "osu_suite: wall time over that of OMB's programs" "$(paired seconds their_seconds | ratio)" at-most 0.2
for ((pair = 0; pair < PAIRS; pair++)); do
    rows "pairs/a.$pair" >>ours
    cat "pairs/b.$pair" >>theirs
done
usual=$(cut -d' ' -f3 ours | median)
target "osu_suite: spread between launches over OMB's, median row" \
    "$(join <(spread "$usual" <ours) <(spread "$usual" <theirs) | awk '{ print $2 / $3 }' | median)" at-most 1.25

USUAL_PAIRS=10 interleave suite ours_one_by_one
target "osu_suite: figure over that of a fixed count, median row" "$(paired rows | ratio)" within 0.03
