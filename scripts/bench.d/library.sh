# shellcheck shell=bash
# a ping-pong written with the library, beside a bare C loop

with_mpi
[[ -z $BUILD ]] || build_programs -q --examples
compile pingpong
one_way() { csv "$1" | awk '{ print $1, $2 / 2 }'; }
for case in 8:200000 65536:5000; do
    bytes=${case%:*} count=${case#*:}
    interleave "launch 2 ${MPI_BIN@Q}/examples/ping_pong --benchmark_filter=/$bytes/ -i $count -x $((count / 10)) --csv -" \
        "launch 2 ./pingpong $bytes $count"
    target "the library's ping-pong at $bytes bytes over the C loop ($MPI)" "$(paired one_way table | ratio)" within 0.02
done
