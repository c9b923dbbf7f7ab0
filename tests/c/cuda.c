/* A stand-in for NVIDIA's driver, libcuda.so.1. It checks arguments and call order as the driver does,
 * and appends its calls to cuda.RANK in the working directory.
 *
 *   STAND_IN_DEVICES=N        how many devices there are (default 2)
 *   STAND_IN_BYTES=N          each device's memory (default 1 GiB)
 *   STAND_IN_FAIL=CALL:CODE   that call fails with that CUresult
 *   STAND_IN_OPAQUE=1         the CPU cannot touch device memory, so an MPI that is not GPU-aware crashes;
 *                             otherwise any MPI can move it, as if it were GPU-aware
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 100, INVALID_DEVICE, INVALID_CONTEXT = 201 };
typedef unsigned long long device_address;

static struct allocation {
    char *address, *data;
    size_t bytes;
    struct allocation *next;
} *allocations;
static size_t bytes_in_use;
static int initialised, contexts[64];
static __thread int *current;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
static int device_count(void) { return setting("STAND_IN_DEVICES", 2); }
static size_t capacity(void) { return setting("STAND_IN_BYTES", 1L << 30); }

__attribute__((format(printf, 1, 2))) static void log_call(const char *format, ...) {
    char name[32];
    snprintf(name, sizeof name, "cuda.%ld", setting("PMIX_RANK", setting("PMI_RANK", 0)));
    FILE *file = fopen(name, "a");
    if (!file) return;
    va_list values;
    va_start(values, format);
    vfprintf(file, format, values);
    va_end(values);
    fclose(file);
}

static int mpi_has_started(void) {
    int (*ask)(int *) = dlsym(RTLD_DEFAULT, "PMPI_Initialized"), started = 0;
    if (ask) ask(&started);
    return started;
}

static int injected_failure(const char *call) {
    const char *wanted = getenv("STAND_IN_FAIL");
    size_t length = strlen(call);
    return wanted && !strncmp(wanted, call, length) && wanted[length] == ':' ? atoi(wanted + length + 1) : SUCCESS;
}

#define REQUIRE(condition, error) if (!(condition)) return error
#define ENTER REQUIRE(!injected_failure(__func__), injected_failure(__func__))
#define NEEDS_DRIVER ENTER; REQUIRE(initialised, NOT_INITIALIZED)
#define NEEDS_DEVICE(device) NEEDS_DRIVER; REQUIRE(device >= 0 && device < device_count(), INVALID_DEVICE)
#define NEEDS_CONTEXT NEEDS_DRIVER; REQUIRE(current, INVALID_CONTEXT)

int cuInit(unsigned flags) {
    ENTER;
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(device_count() > 0, NO_DEVICE);
    initialised = 1;
    return SUCCESS;
}

int cuDeviceGetCount(int *count) {
    NEEDS_DRIVER;
    *count = device_count();
    return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
    NEEDS_DEVICE(ordinal);
    *device = ordinal;
    return SUCCESS;
}

int cuDeviceGetName(char *name, int length, int device) {
    NEEDS_DEVICE(device);
    snprintf(name, length, "Stand-in GPU");
    return SUCCESS;
}

int cuDeviceGetPCIBusId(char *address, int length, int device) {
    NEEDS_DEVICE(device);
    snprintf(address, length, "0000:%02X:00.0", 0xA0 + device);
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(int **context, int device) {
    NEEDS_DEVICE(device);
    *context = &contexts[device];
    return SUCCESS;
}

int cuCtxSetCurrent(int *context) {
    NEEDS_DRIVER;
    current = context;
    if (context) log_call("cuCtxSetCurrent device=%td mpi_started=%d\n", context - contexts, mpi_has_started());
    return SUCCESS;
}

int cuCtxGetCurrent(int **context) {
    NEEDS_DRIVER;
    *context = current;
    return SUCCESS;
}

int cuCtxGetDevice(int *device) {
    NEEDS_CONTEXT;
    *device = current - contexts;
    return SUCCESS;
}

int cuCtxSynchronize(void) {
    NEEDS_CONTEXT;
    return SUCCESS;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    NEEDS_CONTEXT;
    *total = capacity();
    *free_bytes = capacity() - bytes_in_use;
    return SUCCESS;
}

static char *map(size_t bytes, int protection) {
    return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int cuMemAlloc_v2(device_address *address, size_t bytes) {
    NEEDS_CONTEXT;
    REQUIRE(bytes > 0, INVALID_VALUE);
    REQUIRE(bytes <= capacity() - bytes_in_use, OUT_OF_MEMORY);
    struct allocation *added = malloc(sizeof *added);
    char *data = map(bytes, PROT_READ | PROT_WRITE);
    *added = (struct allocation){getenv("STAND_IN_OPAQUE") ? map(bytes, PROT_NONE) : data, data, bytes, allocations};
    allocations = added;
    bytes_in_use += bytes;
    *address = (size_t)added->address;
    log_call("cuMemAlloc address=%#llx bytes=%zu\n", *address, bytes);
    return SUCCESS;
}

int cuMemFree_v2(device_address address) {
    NEEDS_CONTEXT;
    struct allocation **link = &allocations;
    while (*link && (size_t)(*link)->address != address) link = &(*link)->next;
    struct allocation *found = *link;
    REQUIRE(found, INVALID_VALUE);
    *link = found->next;
    bytes_in_use -= found->bytes;
    munmap(found->data, found->bytes);
    if (found->address != found->data) munmap(found->address, found->bytes);
    free(found);
    log_call("cuMemFree address=%#llx\n", address);
    return SUCCESS;
}

/* Where these bytes really lie, or NULL unless one allocation holds them all. */
static char *data_of(device_address address, size_t bytes) {
    for (struct allocation *at = allocations; at; at = at->next) {
        size_t offset = address - (size_t)at->address;
        if (offset < at->bytes && bytes <= at->bytes - offset) return at->data + offset;
    }
    return NULL;
}

int cuMemcpyHtoD_v2(device_address to, const void *from, size_t bytes) {
    NEEDS_CONTEXT;
    REQUIRE(data_of(to, bytes), INVALID_VALUE);
    memcpy(data_of(to, bytes), from, bytes);
    return SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, device_address from, size_t bytes) {
    NEEDS_CONTEXT;
    REQUIRE(data_of(from, bytes), INVALID_VALUE);
    memcpy(to, data_of(from, bytes), bytes);
    return SUCCESS;
}
