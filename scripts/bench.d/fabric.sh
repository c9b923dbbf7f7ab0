# shellcheck shell=bash
# bm_perf_benchmark's host copies beside memcpy, iperf3 and ucx_perftest

# shellcheck source=scripts/lib/fabric.sh
source "$ROOT/scripts/lib/fabric.sh"
# shellcheck disable=SC2034  # `interleave` reads it.
USUAL_PAIRS=11
MIB=$((1 << 20))
# Below the ports that Linux hands out by itself.
PORT=$((20000 + $$ % 10000))

# A reader for the peers, which print one figure in GB/s.
for_both_directions() { awk '{ print "h2rh", $1; print "rh2h", $1 }' "$1"; }

# against SERVER CLIENT: evaluates the server in the background, and the client once that listens.
against() {
    eval "$1" >/dev/null &
    until ss -Hltn "sport = $PORT" | grep -q .; do kill -0 $! || return; done
    eval "$2" && wait $!
}

# iperf WRITE_BYTES TOTAL_BYTES
iperf() {
    against "iperf3 -s -1 -B 127.0.0.1 -p $PORT" "iperf3 -c 127.0.0.1 -p $PORT -l $1 -n $2 -f m" |
        awk '/receiver/ { print $(NF - 2) / 8000 }'
}

# perftest TEST COPIES IN_FLIGHT: its sixth figure is the overall bandwidth in MiB/s.
perftest() {
    against "ucx_perftest -p $PORT" "ucx_perftest 127.0.0.1 -p $PORT -t $1 -s $MIB -n $2 -O $3 -w 10 -f" |
        awk '$1 ~ /^[0-9]+$/ { rate = $6 } END { print rate * 1048576 / 1e9 }'
}

# One rank copies while the other waits, as in ucx_perftest.
one_way() {
    fabric "$@" -ws 2 -lrs 1 -rs 1 -ip "tcp://127.0.0.1:$PORT" >/dev/null &
    fabric "$@" -ws 2 -lrs 1 -rs 0 -ip "tcp://127.0.0.1:$PORT" && wait $!
}

# beside_memcpy TEXT BYTES CALLS THREADS
beside_memcpy() {
    interleave "fabric -ot sdma -t all -ws 1 -s $2 -cc $3" "./memcpy ${*:2}"
    rate_targets "sdma over memcpy, $1" 0.95 for_both_directions
}

# beside_perftest TRANSPORT CALLS IN_FLIGHT
beside_perftest() {
    local test
    export UCX_NET_DEVICES=lo UCX_TLS=$1
    for test in h2rh:ucp_put_bw rh2h:ucp_get; do
        interleave "one_way -ot host_rdma -t ${test%:*} -s $MIB -cc $2 -bs $3" "perftest ${test#*:} $(($2 * $3)) $3"
        rate_targets "UCX $1 over ucx_perftest, $3 x 1 MiB" 0.95 for_both_directions
    done
}

if is_chosen sdma; then
    cc -O2 -pthread -o memcpy "$ROOT/tests/c/memcpy.c"
    beside_memcpy "64 KiB" 65536 50000 1
    beside_memcpy "1 MiB" $MIB 2000 1
    beside_memcpy "256 MiB" $((256 * MIB)) 10 "$(nproc)"
fi

if is_chosen host_tcp; then
    apt_install iperf3 iproute2
    interleave "fabric -ot host_tcp -t all -ws 2 -s $MIB -cc 1000" "iperf $MIB 2G"
    rate_targets "host_tcp over iperf3, 1 MiB" 0.9 for_both_directions
    interleave "fabric -ot host_tcp -t all -ws 2 -s 1024 -bs 256 --stride 4K -cc 1000" "iperf 1024 128M"
    rate_targets "host_tcp over iperf3, 256 x 1 KiB" 2 for_both_directions
fi

if is_chosen ucx; then
    apt_install ucx-utils iproute2
    beside_perftest posix 5000 1
    beside_perftest tcp 200 1
    beside_perftest tcp 25 8
fi
