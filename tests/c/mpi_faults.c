/* Faults of MPI libraries, shown without osu-rs: `mpirun -n 2 mpi_faults NAME` fails if the library has that one.
 * docs/mpi-libraries.md says which libraries do. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define INIT(Name) MPIX_##Name##_init
#else
#define INIT(Name) MPI_##Name##_init
#endif

static int rank, wrong;

static void expect(const char *what, int found, int expected) {
    if (found != expected) fprintf(stderr, "rank %d: %s is %d, not %d\n", rank, what, found, expected);
    wrong |= found != expected;
}

static void run(MPI_Request *request) {
    MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void small_window(void) {
    char *exposed, sent = 7;
    MPI_Win window;
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    *exposed = 0;
    MPI_Win_fence(0, window);
    MPI_Put(&sent, 1, MPI_CHAR, 1 - rank, 0, 1, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    expect("the byte that was put", *exposed, sent);
    MPI_Win_free(&window);
}

/* Each start must move what the buffers hold then. */
static void restarted(const char *name) {
    int sent[2] = {0}, received[2] = {0}, scatters = !strcmp(name, "scatter"), gathers = !strcmp(name, "gather");
    MPI_Request request;
    if (scatters) INIT(Scatter)(sent, 1, MPI_INT, received, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else if (gathers) INIT(Gather)(sent, 1, MPI_INT, received, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else INIT(Allgather)(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int start = 1; start <= 3; start++) {
        sent[0] = sent[1] = start;
        run(&request);
        int blocks = scatters ? 1 : gathers && rank ? 0 : 2;
        for (int block = 0; block < blocks; block++) expect("a block", received[block], start);
    }
    MPI_Request_free(&request);
}

static void restarted_with_derived_type(void) {
    int sent[2] = {0}, received[4];
    MPI_Datatype pair;
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    INIT(Allgather)(sent, 1, pair, received, 1, pair, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int start = 0; start < 3; start++) run(&request);
    MPI_Request_free(&request);
    MPI_Type_free(&pair);
}

int main(int argc, char **argv) {
    if (argc != 2) return fputs("usage: mpi_faults window|gather|scatter|allgather|derived\n", stderr), 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "window")) small_window();
    else if (!strcmp(argv[1], "derived")) restarted_with_derived_type();
    else restarted(argv[1]);
    MPI_Finalize();
    return wrong;
}
