/* A bare ping-pong with one clock interval around the loop: the yardstick for the instrument's bias.
 * Usage: pingpong BYTES ITERATIONS. Prints the size and the one-way time in microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *page_aligned(int bytes, char fill) {
    void *buffer;
    if (posix_memalign(&buffer, sysconf(_SC_PAGESIZE), bytes)) abort();
    return memset(buffer, fill, bytes);
}

static void bounce(int rank, char *out, char *in, int bytes, long times) {
    if (rank == 0)
        while (times--) {
            MPI_Send(out, bytes, MPI_CHAR, 1, 1, MPI_COMM_WORLD);
            MPI_Recv(in, bytes, MPI_CHAR, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    else
        while (times--) {
            MPI_Recv(in, bytes, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(out, bytes, MPI_CHAR, 0, 1, MPI_COMM_WORLD);
        }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int bytes = atoi(argv[1]), rank;
    long iterations = atol(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *out = page_aligned(bytes, 'a'), *in = page_aligned(bytes, 'b');

    MPI_Barrier(MPI_COMM_WORLD);
    bounce(rank, out, in, bytes, iterations / 10);
    double start = MPI_Wtime();
    bounce(rank, out, in, bytes, iterations);
    double seconds = MPI_Wtime() - start;

    if (rank == 0) printf("# Size   Latency(us)\n%-8d %11.5f\n", bytes, seconds * 1e6 / (2 * iterations));
    return MPI_Finalize();
}
