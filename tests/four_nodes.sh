#!/usr/bin/env bash
# Usage: unshare -n -m tests/four_nodes.sh MPIRUN PROGRAM [ARGUMENT...]
#
# Runs a program under Open MPI over TCP, on node1 to node4: network namespaces on one bridge.
# Traffic towards node3 is limited to 1 Gbit/s. All of it vanishes with the namespaces of `unshare`.
set -euo pipefail

# Open MPI calls this script again, in place of ssh.
if [[ $1 == 10.77.0.* ]]; then
    node=node${1##*.}
    exec ip netns exec "$node" unshare -u sh -c "hostname $node; ${*:2}"
fi

mkdir -p /run/netns
mount -t tmpfs none /run/netns
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.254/24 dev switch
ip link set switch up
for number in 1 2 3 4; do
    ip netns add "node$number"
    ip link add "port$number" type veth peer name eth0 netns "node$number"
    ip link set "port$number" master switch up
    ip -n "node$number" address add "10.77.0.$number/24" dev eth0
    ip -n "node$number" link set eth0 up
    ip -n "node$number" link set lo up
done
tc qdisc add dev port3 root tbf rate 1gbit burst 128k latency 20ms

exec "$1" -H 10.77.0.1,10.77.0.2,10.77.0.3,10.77.0.4 --bind-to none --mca plm_rsh_agent "$0" \
    --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 --mca btl tcp,self --mca mpi_yield_when_idle 1 "${@:2}"
