/* Starting and ending MPI, and its clock. */
#include <stdlib.h>

#include "faults.h"

/* The rank comes from the launcher, so that rules apply to the call that starts MPI too. */
static struct call starting(void) {
    static bool started;
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    world_rank = rank ? atoi(rank) : 0;
    if (recording && !started) open_record();
    started = true;
    return NO_DATA;
}

int MPI_Init(int *argc, char ***argv) {
    BEGIN(Init, starting());
    return PMPI_Init(argc, argv);
}

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
    BEGIN(Init_thread, (note(" level=%s", wanted == MPI_THREAD_MULTIPLE ? "multiple" : "less"), starting()));
    return PMPI_Init_thread(argc, argv, wanted, given);
}

#ifdef HAS_MPI_4
int MPI_Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session *session) {
    BEGIN(Session_init, starting());
    return PMPI_Session_init(info, handler, session);
}
#endif

BLOCKING(Finalize, (void), (), NO_DATA)

double MPI_Wtime(void) {
    record("Wtime");
    return PMPI_Wtime();
}
