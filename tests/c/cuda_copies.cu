/* cuda_copies SIZE BLOCKS STRIDE CALLS: CUDA's own copies, from pinned memory. Prints each direction and its GB/s.
 *
 * Single copies are all queued before one wait. A batch is waited for, and gets the better of a call for each
 * block and cudaMemcpyBatchAsync, which needs CUDA 13. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(cudaError_t code) {
    if (code != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(code)), exit(1);
}

int main(int count, char **words) {
    if (count != 5) return 1;
    size_t size = atol(words[1]), blocks = atol(words[2]), stride = atol(words[3]), calls = atol(words[4]);
    char *host, *device, *other;
    cudaStream_t stream;
    check(cudaMallocHost(&host, blocks * stride));
    check(cudaMalloc(&device, blocks * stride));
    check(cudaMalloc(&other, blocks * stride));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    std::generate(host, host + blocks * stride, [next = 1u]() mutable { return (next *= 69069) >> 24; });

    auto rate = [&](auto call) {
        auto repeat = [&](size_t times) {
            auto start = std::chrono::steady_clock::now();
            for (size_t i = 0; i < times; i++) {
                call();
                if (blocks > 1 || i + 1 == times) check(cudaStreamSynchronize(stream));
            }
            return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
        };
        repeat(10);
        return size * blocks * calls / repeat(calls);
    };
    struct { const char *name; char *to, *from; } directions[] = {{"h2d", device, host}, {"d2h", host, device}, {"d2rd", other, device}};
    for (auto direction : directions) {
        std::vector<void *> to, from;
        std::vector<size_t> sizes(blocks, size);
        for (size_t i = 0; i < blocks; i++) to.push_back(direction.to + i * stride), from.push_back(direction.from + i * stride);
        double best = rate([&] {
            for (size_t i = 0; i < blocks; i++) check(cudaMemcpyAsync(to[i], from[i], size, cudaMemcpyDefault, stream));
        });
        cudaMemcpyAttributes in_order = {cudaMemcpySrcAccessOrderStream};
        size_t first = 0;
        auto batch = [&] { check(cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), blocks, &in_order, &first, 1, stream)); };
        printf("%s %f\n", direction.name, blocks > 1 ? std::max(best, rate(batch)) : best);
    }
}
