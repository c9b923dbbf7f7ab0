/* Point-to-point calls. */
#include "faults.h"

static struct call message(bool is_received, const void *buffer, long count, MPI_Datatype type, int peer, int tag,
                           MPI_Comm comm) {
    note_buffer("buf", buffer);
    note(" count=%ld", count);
    note_type("type", type);
    note(" peer=%d tag=%d", peer, tag);
    note_comm(comm);
    struct region received = {(char *)buffer, is_received ? count : 0, type};
    return (struct call){.size = bytes_of(count, type), .peer = peer, .received = received};
}

#define ENVELOPE MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ARGUMENTS buffer, count, type, peer, tag, comm

BLOCKING(Send, (const void *buffer, int count, ENVELOPE), (ARGUMENTS), message(false, ARGUMENTS))
BLOCKING(Recv, (void *buffer, int count, ENVELOPE, MPI_Status *status), (ARGUMENTS, status), message(true, ARGUMENTS))
NONBLOCKING(Isend, (const void *buffer, int count, ENVELOPE), (ARGUMENTS), message(false, ARGUMENTS))
NONBLOCKING(Irecv, (void *buffer, int count, ENVELOPE), (ARGUMENTS), message(true, ARGUMENTS))
PERSISTENT(MPI, Send_init, (const void *buffer, int count, ENVELOPE), (ARGUMENTS), message(false, ARGUMENTS))
PERSISTENT(MPI, Recv_init, (void *buffer, int count, ENVELOPE), (ARGUMENTS), message(true, ARGUMENTS))

#ifdef HAS_MPI_4
#define PARTITIONED(Name, Buffer, is_received)                                                         \
    PERSISTENT(MPI, Name, (Buffer buffer, int partitions, MPI_Count count, ENVELOPE, MPI_Info info),   \
               (buffer, partitions, count, type, peer, tag, comm, info),                               \
               (note(" partitions=%d", partitions), message(is_received, buffer, partitions * count, type, peer, tag, comm)))

PARTITIONED(Psend_init, const void *, false)
PARTITIONED(Precv_init, void *, true)
BLOCKING(Pready, (int partition, MPI_Request request), (partition, request), (note(" partition=%d", partition), NO_DATA))
#endif
