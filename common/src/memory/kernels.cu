/* The device kernels. scripts/make-ptx turns them into kernels.ptx, which the driver compiles for the GPU at hand.
 *
 * Every parameter has 64 bits. The file is also plain C, with no shared memory or barrier, so that the
 * tests' stand-in driver runs these very functions. */

#ifdef __CUDA__
#include <__clang_cuda_builtin_vars.h>
#define KERNEL extern "C" __attribute__((global)) void
#define INLINE static inline __attribute__((device, always_inline))
#define GLOBAL __attribute__((address_space(1)))
#endif

typedef unsigned long long u64;
typedef unsigned char byte;
typedef unsigned quad __attribute__((vector_size(16)));

/* The blocks of one row of the grid share one stretch of memory. */
INLINE u64 thread(void) { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE u64 threads(void) { return (u64)gridDim.x * blockDim.x; }

#define EACH_PATTERN_BYTE(i, at)                                                                \
    for (u64 i = thread(), at = (phase + i) % period, step = threads() % period; i < length; \
         i += threads(), at += step, at -= at >= period ? period : 0)

KERNEL fill(byte *to, u64 length, const byte *tile, u64 period, u64 phase) {
    EACH_PATTERN_BYTE(i, at) to[i] = tile[at];
}

KERNEL compare(const byte *found, u64 length, const byte *tile, u64 period, u64 phase, byte *differs) {
    byte difference = 0;
    EACH_PATTERN_BYTE(i, at) difference |= found[i] ^ tile[at];
    if (difference) *differs = 1;
}

/* The addend is always 0, which keeps the data. The compiler cannot know that, so every byte is written. */
KERNEL touch(byte *bytes, u64 length, u64 addend) {
    for (u64 i = thread(); i < length; i += threads()) bytes[i] += addend;
}

/* Work to overlap with communication. */
KERNEL compute(const float *x, float *y, u64 length) {
    for (u64 i = thread(); i < length; i += threads())
        for (u64 round = 0; round < length / 8; round++) y[i] += 2 * x[i];
}

/* Four loads are in flight for each thread, which hides the latency of the bus. */
#define COPY_AS(type)                                                                     \
    do {                                                                                  \
        GLOBAL type *target = (GLOBAL type *)to;                                          \
        GLOBAL const type *source = (GLOBAL const type *)from;                            \
        u64 count = length / sizeof(type), i = thread(), n = threads();                   \
        for (; i + 3 * n < count; i += 4 * n) {                                           \
            type a = source[i], b = source[i + n], c = source[i + 2 * n], d = source[i + 3 * n]; \
            target[i] = a, target[i + n] = b, target[i + 2 * n] = c, target[i + 3 * n] = d; \
        }                                                                                 \
        for (; i < count; i += n) target[i] = source[i];                                  \
        done = count * sizeof(type);                                                      \
    } while (0)

/* Each row of the grid copies entries of the table, which are a destination, a source and a length. */
KERNEL copy(const u64 *table, u64 entries) {
    for (u64 entry = blockIdx.y; entry < entries; entry += gridDim.y) {
        u64 to = table[3 * entry], from = table[3 * entry + 1], length = table[3 * entry + 2], done = 0;
        if ((to | from) % sizeof(quad) == 0) COPY_AS(quad);
        else if ((to | from) % sizeof(unsigned) == 0) COPY_AS(unsigned);
        to += done, from += done, length -= done;
        COPY_AS(byte);
    }
}
