/* memcpy BYTES COPIES THREADS: a bare loop, in which each thread copies its share of one buffer. Prints GB/s. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static size_t share, copies;
static char *to, *from;
static pthread_barrier_t together;
static struct timespec start, end;

static void *copy(void *index) {
    size_t offset = (size_t)index * share;
    for (int warm_up = 0; warm_up < 10; warm_up++) memcpy(to + offset, from + offset, share);
    pthread_barrier_wait(&together);
    if (!index) clock_gettime(CLOCK_MONOTONIC, &start);
    for (size_t i = 0; i < copies; i++) {
        memcpy(to + offset, from + offset, share);
        __asm__ volatile("" ::: "memory");
    }
    pthread_barrier_wait(&together);
    if (!index) clock_gettime(CLOCK_MONOTONIC, &end);
    return NULL;
}

int main(int count, char **words) {
    if (count != 4) return 1;
    size_t bytes = atol(words[1]), threads = atol(words[3]);
    copies = atol(words[2]), share = bytes / threads;
    to = memset(aligned_alloc(4096, bytes), 1, bytes), from = memset(aligned_alloc(4096, bytes), 2, bytes);
    pthread_barrier_init(&together, NULL, threads);
    pthread_t thread;
    for (size_t index = 1; index < threads; index++) pthread_create(&thread, NULL, copy, (void *)index);
    copy(NULL);
    printf("%f\n", share * threads * copies / ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec));
}
