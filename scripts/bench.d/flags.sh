# shellcheck shell=bash
# every program that runs on two ranks with -c, -z, --json and --adaptive, and at ten times its largest size

with_mpi mvapich
# took NAME COMMAND: prints its wall time.
took() { keep "$1" "$2" && seconds "$1" | cut -d' ' -f2; }
# note FILE SECONDS SECONDS_OF_PEER: keeps the program's ratio.
note() { awk -v program="$program" "BEGIN { print program, $2 / $3 }" >>"$1"; }

for program in $("$MPI_BIN/osu_suite" --list | cut -d' ' -f1 | grep -vE 'neighbor|_fan_|_m[tp]$' | grep -E "$ONLY"); do
    ours="launch 2 ${MPI_BIN@Q}/$program"
    if ! plain=$(took plain "$ours" 2>/dev/null); then
        # Only a fault of the MPI's own excuses a program.
        grep -q 'does not deliver its data' plain.errors || die "$program failed:"$'\n'"$(<plain.errors)"
        say "left out: $(head -n 1 plain.errors)"
        continue
    fi
    for flag in -c -z --json=results.json --adaptive; do
        "$MPI_BIN/$program" --help | grep -qE -- " ${flag%=*}[ ,]" || continue
        note "with${flag%=*}" "$(took flagged "$ours $flag")" "$plain"
    done

    largest=$(table plain | awk 'END { print $1 }')
    ((largest >= 1048576)) || continue
    theirs=$(reference "$program") || continue
    large="-m $((10 * largest)):$((10 * largest)) -i 4 -x 1"
    # The default window would take 2.5 GB a buffer.
    [[ $program != *bw* ]] || large+=" -W 8"
    note large "$(took large.ours "$ours $large")" "$(took large.theirs "launch 2 ${theirs@Q} $large")"
done

# One launch a side resolves little, so the worst of all programs gets more room than the median.
# ratios FILE TEXT MEDIAN_LIMIT WORST_LIMIT
ratios() {
    [[ -s $1 ]] || return 0
    read -r worst most < <(sort -gk2 "$1" | tail -n 1)
    target "$2, median of $(wc -l <"$1") programs" "$(ratio <"$1")" at-most "$3"
    target "$2, worst: $worst" "$most" at-most "$4"
}
ratios with-z "wall time with -z over without" 1.1 2
ratios with--json "wall time with --json over without" 1.1 2
ratios with--adaptive "wall time with --adaptive over without" 1 2
ratios with-c "wall time with -c over without" 3 10
ratios large "wall time at ten times the size over OMB's" 1.05 2
