/* Collectives, each in its blocking, non-blocking and persistent form. Only the arguments that matter on
 * the calling rank are recorded. */
#include "faults.h"

#if defined(OPEN_MPI) && !defined(HAS_MPI_4)
#include <mpi-ext.h>
#endif

/* One side of a collective: `blocks` equal blocks, or as many as `counts` lists. */
struct side {
    const void *buffer;
    int count, blocks;
    MPI_Datatype type;
    const int *counts, *offsets;
    const MPI_Datatype *types;   /* with these, offsets are in bytes */
    const MPI_Aint *long_offsets;
};

static int rank_in(MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

static int ranks_in(MPI_Comm comm) {
    int ranks;
    PMPI_Comm_size(comm, &ranks);
    return ranks;
}

static int degree(MPI_Comm comm, bool inwards) {
    int in, out, weighted;
    PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    return inwards ? in : out;
}

static bool matters(struct side side) { return side.blocks && side.buffer != MPI_IN_PLACE; }
static MPI_Datatype type_of(struct side side, int block) { return side.types ? side.types[block] : side.type; }
static long offset_of(struct side side, int block) { return side.offsets ? side.offsets[block] : side.long_offsets[block]; }

static void note_side(const char *const keys[4], struct side side) {
    if (side.blocks) note_buffer(keys[0], side.buffer);
    if (!recording || !matters(side)) return;
    note_list(keys[1], side.counts ? side.counts : &side.count, side.counts ? side.blocks : 1);
    note_type(keys[2], type_of(side, 0));
    if (side.counts) note(" %s=", keys[3]);
    for (int i = 0; side.counts && i < side.blocks; i++) note(i ? ",%ld" : "%ld", offset_of(side, i));
}

/* From the first block to the end of the last; the benchmarks lay blocks out in order, with no gaps. */
static struct region region_of(struct side side) {
    struct region region = {(char *)side.buffer, 0, MPI_BYTE};
    if (!matters(side)) return region;
    region.type = type_of(side, 0);
    for (int i = 0; i < side.blocks; i++) region.count += side.counts ? side.counts[i] : side.count;
    return region;
}

static struct call collective(struct side sent, struct side received, int root, MPI_Comm comm) {
    note_side((const char *[]){"sendbuf", "sendcount", "sendtype", "senddispls"}, sent);
    note_side((const char *[]){"recvbuf", "recvcount", "recvtype", "recvdispls"}, received);
    if (root >= 0) note(" root=%d", root);
    note_comm(comm);
    struct side either = matters(sent) ? sent : received;
    long size = matters(either) ? bytes_of(either.counts ? either.counts[0] : either.count, type_of(either, 0)) : 0;
    return (struct call){.size = size, .peer = root, .received = region_of(received)};
}

#define BLOCKS(blocks, buffer, count, type) ((struct side){buffer, count, blocks, type})
#define NOTHING BLOCKS(0, NULL, 0, MPI_BYTE)

static struct call reduction(const void *send, void *receive, int count, int kept, MPI_Datatype type, MPI_Op op,
                             int root, MPI_Comm comm) {
    note_op(op);
    bool receives = root < 0 || root == rank_in(comm);
    struct call call = collective(BLOCKS(1, send, count, type), BLOCKS(receives, receive, kept, type), root, comm);
    call.size = bytes_of(count, type);
    return call;
}

static int sum(const int *counts, MPI_Comm comm) {
    int total = 0;
    for (int i = 0; i < ranks_in(comm); i++) total += counts[i];
    return total;
}

#ifdef HAS_MPI_4
#define INIT(Name, parameters, arguments, description) \
    PERSISTENT(MPI, Name, (LIST parameters, MPI_Info info), (LIST arguments, info), description)
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define INIT(Name, parameters, arguments, description) \
    PERSISTENT(MPIX, Name, (LIST parameters, MPI_Info info), (LIST arguments, info), description)
#else
#define INIT(...)
#endif

#define COLLECTIVE(Name, Iname, parameters, arguments, description)                                    \
    BLOCKING(Name, (LIST parameters, MPI_Comm comm), (LIST arguments, comm), description)              \
    NONBLOCKING(Iname, (LIST parameters, MPI_Comm comm), (LIST arguments, comm), description)          \
    INIT(Name##_init, (LIST parameters, MPI_Comm comm), (LIST arguments, comm), description)

/* Each shape of a side, as parameters (_P), arguments (_A) and description (_D); `x` is `send` or `recv`. */
#define PLAIN_P(x) void *x, int x##count, MPI_Datatype x##type
#define PLAIN_A(x) x, x##count, x##type
#define PLAIN_D(x, blocks) BLOCKS(blocks, x, x##count, x##type)
#define V_P(x) void *x, const int x##counts[], const int x##offsets[], MPI_Datatype x##type
#define V_A(x) x, x##counts, x##offsets, x##type
#define V_D(x, blocks) ((struct side){x, 0, blocks, x##type, x##counts, x##offsets})
#define W_P(x) void *x, const int x##counts[], const int x##offsets[], const MPI_Datatype x##types[]
#define W_A(x) x, x##counts, x##offsets, x##types
#define W_D(x, blocks) ((struct side){x, 0, blocks, MPI_BYTE, x##counts, x##offsets, x##types})
#define LONG_W_P(x) void *x, const int x##counts[], const MPI_Aint x##offsets[], const MPI_Datatype x##types[]
#define LONG_W_A W_A
#define LONG_W_D(x, blocks) ((struct side){x, 0, blocks, MPI_BYTE, x##counts, NULL, x##types, x##offsets})

#define EXCHANGE(Name, Iname, SEND, sent, RECV, received)                                              \
    COLLECTIVE(Name, Iname, (const SEND##_P(send), RECV##_P(recv)), (SEND##_A(send), RECV##_A(recv)),  \
               collective(SEND##_D(send, sent), RECV##_D(recv, received), -1, comm))
#define ROOTED(Name, Iname, SEND, sent, RECV, received)                                                \
    COLLECTIVE(Name, Iname, (const SEND##_P(send), RECV##_P(recv), int root),                          \
               (SEND##_A(send), RECV##_A(recv), root),                                                 \
               collective(SEND##_D(send, sent), RECV##_D(recv, received), root, comm))

#define ALL ranks_in(comm)
#define IS_ROOT (rank_in(comm) == root)
#define IN degree(comm, true)
#define OUT degree(comm, false)

EXCHANGE(Allgather, Iallgather, PLAIN, 1, PLAIN, ALL)
EXCHANGE(Allgatherv, Iallgatherv, PLAIN, 1, V, ALL)
EXCHANGE(Alltoall, Ialltoall, PLAIN, ALL, PLAIN, ALL)
EXCHANGE(Alltoallv, Ialltoallv, V, ALL, V, ALL)
EXCHANGE(Alltoallw, Ialltoallw, W, ALL, W, ALL)
EXCHANGE(Neighbor_allgather, Ineighbor_allgather, PLAIN, 1, PLAIN, IN)
EXCHANGE(Neighbor_allgatherv, Ineighbor_allgatherv, PLAIN, 1, V, IN)
EXCHANGE(Neighbor_alltoall, Ineighbor_alltoall, PLAIN, OUT, PLAIN, IN)
EXCHANGE(Neighbor_alltoallv, Ineighbor_alltoallv, V, OUT, V, IN)
EXCHANGE(Neighbor_alltoallw, Ineighbor_alltoallw, LONG_W, OUT, LONG_W, IN)
ROOTED(Gather, Igather, PLAIN, 1, PLAIN, IS_ROOT * ALL)
ROOTED(Gatherv, Igatherv, PLAIN, 1, V, IS_ROOT * ALL)
ROOTED(Scatter, Iscatter, PLAIN, IS_ROOT * ALL, PLAIN, 1)
ROOTED(Scatterv, Iscatterv, V, IS_ROOT * ALL, PLAIN, 1)

COLLECTIVE(Bcast, Ibcast, (PLAIN_P(data), int root), (PLAIN_A(data), root),
           collective(PLAIN_D(data, IS_ROOT), PLAIN_D(data, !IS_ROOT), root, comm))

#define OPERANDS(count) const void *send, void *recv, count, MPI_Datatype type, MPI_Op op
COLLECTIVE(Reduce, Ireduce, (OPERANDS(int count), int root), (send, recv, count, type, op, root),
           reduction(send, recv, count, count, type, op, root, comm))
COLLECTIVE(Allreduce, Iallreduce, (OPERANDS(int count)), (send, recv, count, type, op),
           reduction(send, recv, count, count, type, op, -1, comm))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (OPERANDS(int count)), (send, recv, count, type, op),
           reduction(send, recv, count * ALL, count, type, op, -1, comm))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, (OPERANDS(const int counts[])), (send, recv, counts, type, op),
           reduction(send, recv, sum(counts, comm), counts[rank_in(comm)], type, op, -1, comm))

BLOCKING(Barrier, (MPI_Comm comm), (comm), collective(NOTHING, NOTHING, -1, comm))
NONBLOCKING(Ibarrier, (MPI_Comm comm), (comm), collective(NOTHING, NOTHING, -1, comm))
INIT(Barrier_init, (MPI_Comm comm), (comm), collective(NOTHING, NOTHING, -1, comm))

BLOCKING(Dist_graph_create_adjacent,
         (MPI_Comm comm, int in, const int sources[], const int *in_weights, int out, const int destinations[],
          const int *out_weights, MPI_Info info, int reorder, MPI_Comm *graph),
         (comm, in, sources, in_weights, out, destinations, out_weights, info, reorder, graph),
         (note_list("sources", sources, in), note_list("destinations", destinations, out),
          note(" reorder=%d", reorder), note_comm(comm), NO_DATA))
