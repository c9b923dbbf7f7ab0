/* QMP's exchange as a bare loop, on two ranks along one axis: the yardstick for osu_halo.
 * Usage: halo BYTES ITERATIONS. Prints the size and the time of an exchange in microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *page_aligned(size_t bytes, char fill) {
    void *buffer;
    if (posix_memalign(&buffer, sysconf(_SC_PAGESIZE), bytes)) abort();
    return memset(buffer, fill, bytes);
}

static void exchange(MPI_Request groups[2][2], long times) {
    while (times--)
        for (int way = 0; way < 2; way++) {
            MPI_Startall(2, groups[way]);
            MPI_Waitall(2, groups[way], MPI_STATUSES_IGNORE);
        }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int bytes = atoi(argv[1]), rank;
    long iterations = atol(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t stride = (bytes + 255) / 256 * 256;
    char *out = page_aligned(2 * stride, 'a'), *in = page_aligned(2 * stride, 'b');
    MPI_Request groups[2][2];
    for (int way = 0; way < 2; way++) {
        int tag = way ? 10 : 12;
        MPI_Recv_init(in + way * stride, bytes, MPI_BYTE, 1 - rank, tag, MPI_COMM_WORLD, &groups[way][0]);
        MPI_Send_init(out + way * stride, bytes, MPI_BYTE, 1 - rank, tag, MPI_COMM_WORLD, &groups[way][1]);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    exchange(groups, iterations / 10);
    double start = MPI_Wtime();
    exchange(groups, iterations);
    double seconds = MPI_Wtime() - start;

    if (rank == 0) printf("# Size   Exchange(us)\n%-8d %11.5f\n", bytes, seconds * 1e6 / iterations);
    for (int index = 0; index < 4; index++) MPI_Request_free(&groups[index / 2][index % 2]);
    return MPI_Finalize();
}
