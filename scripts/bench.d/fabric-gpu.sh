# shellcheck shell=bash
# bm_perf_benchmark on an NVIDIA GPU beside CUDA's own copies; needs nvcc

if ! have nvcc || [[ ! -e /dev/nvidiactl ]]; then
    say "skipped: this machine lacks nvcc or an NVIDIA GPU"
    return
fi
# shellcheck source=scripts/lib/fabric.sh
source "$ROOT/scripts/lib/fabric.sh"
# shellcheck disable=SC2034  # `interleave` reads it.
USUAL_PAIRS=5
nvcc -O2 -o cuda_copies "$ROOT/tests/c/cuda_copies.cu"

# beside_cuda TEXT LEAST_RATIO SIZE BLOCKS STRIDE CALLS
beside_cuda() {
    interleave "fabric -ot sdma -t all -ws 1 -s $3 -bs $4 --stride $5 -cc $6" "./cuda_copies ${*:3}"
    rate_targets "$1" "$2" cat
}

beside_cuda "512 MiB over cudaMemcpyAsync" 0.97 $((512 << 20)) 1 $((512 << 20)) 20
beside_cuda "256 x 1 KiB over CUDA's better way" 2 1024 256 65536 200
beside_cuda "256 x 16 KiB over CUDA's better way" 2 16384 256 65536 200
