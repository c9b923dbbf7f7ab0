/* A bare OpenSHMEM put and quiet, with the clock outside the loop: shmem_put SIZE ITERATIONS */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double timed_puts(char *target, const char *source, size_t size, long iterations) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < iterations; i++) {
        shmem_putmem(target, source, size, 1);
        shmem_quiet();
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / iterations;
}

int main(int argc, char **argv) {
    if (argc != 3) return 1;
    size_t size = atol(argv[1]);
    long iterations = atol(argv[2]);
    shmem_init();
    char *source = shmem_align(4096, size), *target = shmem_align(4096, size);
    memset(source, 'a', size);
    memset(target, 'b', size);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        timed_puts(target, source, size, iterations / 10);
        printf("# Size Latency(us)\n%zu %.6f\n", size, timed_puts(target, source, size, iterations));
    }
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
