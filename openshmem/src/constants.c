/* The macros of shmem.h, which differ between implementations. */
#include <shmem.h>

const long OSU_RS_SYNC_VALUE = SHMEM_SYNC_VALUE;
const size_t OSU_RS_SYNC_SIZE = SHMEM_SYNC_SIZE;
const size_t OSU_RS_LEAST_WORK_SIZE = SHMEM_REDUCE_MIN_WRKDATA_SIZE;

#ifdef OSHMEM_MAJOR_VERSION
#define TEXT(number) #number
#define VERSION(major, minor, release) TEXT(major) "." TEXT(minor) "." TEXT(release)
const char OSU_RS_VENDOR[] = "Open MPI v" VERSION(OSHMEM_MAJOR_VERSION, OSHMEM_MINOR_VERSION, OSHMEM_RELEASE_VERSION);
/* https://github.com/open-mpi/ompi/issues/11257 */
const _Bool OSU_RS_INT_CSWAP_CRASHES = OSHMEM_MAJOR_VERSION == 4 && OSHMEM_MINOR_VERSION * 100 + OSHMEM_RELEASE_VERSION <= 104;
#else
const char OSU_RS_VENDOR[] = SHMEM_VENDOR_STRING;
const _Bool OSU_RS_INT_CSWAP_CRASHES = 0;
#endif
