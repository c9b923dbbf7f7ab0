/* Preloaded over MPI: on rank 0, the data of the first and the last persistent receive change places once the last
 * has arrived. In a halo exchange these are two neighbours' faces, of one size. */
#include <mpi.h>

static char *first, *last;
static int bytes;
static MPI_Request last_request = MPI_REQUEST_NULL;

int MPI_Recv_init(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    int result = PMPI_Recv_init(buffer, count, type, peer, tag, comm, request);
    if (!first) first = buffer;
    last = buffer, bytes = count, last_request = *request;
    return result;
}

int MPI_Request_free(MPI_Request *request) {
    first = 0, last_request = MPI_REQUEST_NULL;
    return PMPI_Request_free(request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    int result = PMPI_Waitall(count, requests, statuses), rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int index = 0; index < count; index++)
        for (int at = 0; rank == 0 && requests[index] == last_request && at < bytes; at++) {
            char kept = first[at];
            first[at] = last[at], last[at] = kept;
        }
    return result;
}
