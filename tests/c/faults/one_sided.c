/* One-sided calls. A target never sees them, so its data is damaged on the way, at the origin. */
#include <stdlib.h>
#include <string.h>

#include "faults.h"

/* What the next synchronisation completes: results to damage, and damaged copies of operands to free. */
enum { MOST_IN_FLIGHT = 1 << 16 };
static char *doomed[MOST_IN_FLIGHT], *copies[MOST_IN_FLIGHT];
static int doomed_count, copy_count;

static struct call transfer(const void *origin, int count, MPI_Datatype type, int peer, MPI_Aint offset) {
    note_buffer("buf", origin);
    note(" count=%d", count);
    note_type("type", type);
    note(" peer=%d disp=%ld", peer, (long)offset);
    return (struct call){.size = bytes_of(count, type), .peer = peer};
}

static const void *operand(const struct call *call, const void *data, int count, MPI_Datatype type) {
    char *byte = victim(call, (struct region){(char *)data, count, type}, true);
    if (!byte || copy_count == MOST_IN_FLIGHT) return data;
    char *copy = copies[copy_count++] = memcpy(malloc(call->size), data, call->size);
    damage(copy + (byte - (const char *)data));
    return copy;
}

static void *fetched(const struct call *call, void *data, int count, MPI_Datatype type) {
    char *byte = victim(call, (struct region){data, count, type}, false);
    if (byte && doomed_count < MOST_IN_FLIGHT) doomed[doomed_count++] = byte;
    return data;
}

#define TRANSFER(Name, parameters, arguments, description)                                             \
    int MPI_##Name parameters {                                                                        \
        BEGIN(Name, description);                                                                      \
        return PMPI_##Name arguments;                                                                  \
    }
#define ORIGIN void *origin, int count, MPI_Datatype type
#define TARGET int peer, MPI_Aint offset, int target_count, MPI_Datatype target_type
#define AT_TARGET peer, offset, target_count, target_type
#define OPERAND(count) operand(&call, origin, count, type)
#define DESCRIBED(count) transfer(origin, count, type, peer, offset)

TRANSFER(Put, (const ORIGIN, TARGET, MPI_Win win), (OPERAND(count), count, type, AT_TARGET, win), DESCRIBED(count))
TRANSFER(Get, (ORIGIN, TARGET, MPI_Win win), (fetched(&call, origin, count, type), count, type, AT_TARGET, win),
         DESCRIBED(count))
TRANSFER(Accumulate, (const ORIGIN, TARGET, MPI_Op op, MPI_Win win), (OPERAND(count), count, type, AT_TARGET, op, win),
         (note_op(op), DESCRIBED(count)))
TRANSFER(Get_accumulate, (const ORIGIN, void *old, int old_count, MPI_Datatype old_type, TARGET, MPI_Op op, MPI_Win win),
         (OPERAND(count), count, type, fetched(&call, old, old_count, old_type), old_count, old_type, AT_TARGET, op, win),
         (note_op(op), DESCRIBED(count)))
TRANSFER(Fetch_and_op, (const void *origin, void *old, MPI_Datatype type, int peer, MPI_Aint offset, MPI_Op op, MPI_Win win),
         (OPERAND(1), fetched(&call, old, 1, type), type, peer, offset, op, win), (note_op(op), DESCRIBED(1)))
TRANSFER(Compare_and_swap,
         (const void *origin, const void *compare, void *old, MPI_Datatype type, int peer, MPI_Aint offset, MPI_Win win),
         (OPERAND(1), compare, fetched(&call, old, 1, type), type, peer, offset, win), DESCRIBED(1))

#define COMPLETING(Name, parameters, arguments, description)                                           \
    int MPI_##Name parameters {                                                                        \
        BEGIN(Name, description);                                                                      \
        result = PMPI_##Name arguments;                                                                \
        while (doomed_count) damage(doomed[--doomed_count]);                                           \
        while (copy_count) free(copies[--copy_count]);                                                 \
        after(&call);                                                                                  \
        return result;                                                                                 \
    }
#define WITH(...) (note(__VA_ARGS__), NO_DATA)

COMPLETING(Win_flush, (int peer, MPI_Win win), (peer, win), WITH(" peer=%d", peer))
COMPLETING(Win_flush_local, (int peer, MPI_Win win), (peer, win), WITH(" peer=%d", peer))
COMPLETING(Win_unlock, (int peer, MPI_Win win), (peer, win), WITH(" peer=%d", peer))
COMPLETING(Win_unlock_all, (MPI_Win win), (win), NO_DATA)
COMPLETING(Win_fence, (int mode, MPI_Win win), (mode, win), WITH(" assert=%d", mode))
COMPLETING(Win_complete, (MPI_Win win), (win), NO_DATA)

BLOCKING(Win_lock, (int kind, int peer, int mode, MPI_Win win), (kind, peer, mode, win),
         WITH(" kind=%s peer=%d assert=%d", kind == MPI_LOCK_SHARED ? "shared" : "exclusive", peer, mode))
BLOCKING(Win_lock_all, (int mode, MPI_Win win), (mode, win), WITH(" assert=%d", mode))
BLOCKING(Win_start, (MPI_Group group, int mode, MPI_Win win), (group, mode, win), WITH(" assert=%d", mode))
BLOCKING(Win_post, (MPI_Group group, int mode, MPI_Win win), (group, mode, win), WITH(" assert=%d", mode))
BLOCKING(Win_wait, (MPI_Win win), (win), NO_DATA)

static struct call window(MPI_Aint bytes, int unit, MPI_Comm comm) {
    note(" bytes=%ld unit=%d", (long)bytes, unit);
    note_comm(comm);
    return (struct call){.size = bytes, .peer = -1};
}

BLOCKING(Win_create, (void *base, MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win),
         (base, bytes, unit, info, comm, win), (note_buffer("buf", base), window(bytes, unit, comm)))
BLOCKING(Win_allocate, (MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win),
         (bytes, unit, info, comm, base, win), window(bytes, unit, comm))
BLOCKING(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win), (info, comm, win), (note_comm(comm), NO_DATA))
BLOCKING(Win_attach, (MPI_Win win, void *base, MPI_Aint bytes), (win, base, bytes),
         (note_buffer("buf", base), WITH(" bytes=%ld", (long)bytes)))
BLOCKING(Win_free, (MPI_Win *win), (win), NO_DATA)
