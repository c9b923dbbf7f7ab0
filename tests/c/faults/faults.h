/* A library preloaded over MPI's profiling interface, which records calls and disturbs chosen ones.
 * rules.c documents how to ask for that; the other files describe MPI's calls to it. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* `count` elements of `type`; empty when `count` is 0. */
struct region {
    char *start;
    long count;
    MPI_Datatype type;
};

struct call {
    const char *name; /* without MPI_ */
    long size;        /* as in the benchmark's table: bytes of one message or block */
    int peer;         /* destination, source, root or target; -1 where there is none */
    struct region received;
};

/* rules.c */
extern bool recording;
extern int world_rank;
/* Whether any rule concerns calls of this name; `cache` starts as 0. */
bool is_watched(const char *name, int *cache);
/* Applies the rules that act before a call. Returns the error code that it is to fail with, or DROPPED. */
enum { DROPPED = -1 };
int before(const struct call *call);
void after(const struct call *call);
/* The byte of the region that a rule wants damaged in this call, if any. */
char *victim(const struct call *call, struct region region, bool is_operand);

/* record.c: arguments are noted first, then `record` writes them as one line. */
void open_record(void);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note_buffer(const char *key, const void *buffer);
void note_type(const char *key, MPI_Datatype type);
void note_list(const char *key, const int *values, int count);
void note_op(MPI_Op op);
void note_comm(MPI_Comm comm);
void record(const char *name);

/* requests.c */
long bytes_of(long count, MPI_Datatype type);
void damage(char *byte);
/* Damages the byte, if there is one, when the request completes. */
void damage_on_completion(MPI_Request request, char *byte);
void remember_persistent(MPI_Request request, struct call call);

#pragma GCC visibility pop

/* Open MPI 5 has MPI 4's persistent collectives and partitioned calls, yet its MPI_VERSION is 3. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4
#endif

#define LIST(...) __VA_ARGS__
#define NO_DATA ((struct call){.peer = -1})

/* In these, `description` is an expression that notes the arguments and gives the `struct call`. */
#define BEGIN(Name, description)                                                                       \
    struct call call = description;                                                                    \
    call.name = #Name;                                                                                 \
    record(#Name);                                                                                     \
    int result = before(&call);                                                                        \
    if (result != MPI_SUCCESS) return result == DROPPED ? MPI_SUCCESS : result

#define UNLESS_WATCHED(Name, arguments)                                                                \
    static int watched;                                                                                \
    if (!is_watched(#Name, &watched)) return PMPI_##Name arguments

#define BLOCKING(Name, parameters, arguments, description)                                             \
    int MPI_##Name parameters {                                                                        \
        UNLESS_WATCHED(Name, arguments);                                                               \
        BEGIN(Name, description);                                                                      \
        result = PMPI_##Name arguments;                                                                \
        damage(victim(&call, call.received, false));                                                   \
        after(&call);                                                                                  \
        return result;                                                                                 \
    }

#define NONBLOCKING(Name, parameters, arguments, description)                                          \
    int MPI_##Name(LIST parameters, MPI_Request *request) {                                            \
        UNLESS_WATCHED(Name, (LIST arguments, request));                                               \
        BEGIN(Name, description);                                                                      \
        result = PMPI_##Name(LIST arguments, request);                                                 \
        damage_on_completion(*request, victim(&call, call.received, false));                           \
        after(&call);                                                                                  \
        return result;                                                                                 \
    }

#define PERSISTENT(MPI, Name, parameters, arguments, description)                                      \
    int MPI##_##Name(LIST parameters, MPI_Request *request) {                                          \
        BEGIN(Name, description);                                                                      \
        result = P##MPI##_##Name(LIST arguments, request);                                             \
        remember_persistent(*request, call);                                                           \
        return result;                                                                                 \
    }
