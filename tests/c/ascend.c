/* A stand-in for Huawei's libascendcl.so, with the limits of CANN 8.1 on copies; see device.h. */
#define VENDOR "ascend"
enum { INVALID_VALUE = 100000, UNINITIALIZED, REPEAT_INITIALIZE, INVALID_DEVICE = 107001, NO_CONTEXT, OUT_OF_MEMORY = 207001 };
#include "device.h"

enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };
static int initialised;
static __thread int has_device;

#define NEEDS_INIT ENTER; REQUIRE(initialised, UNINITIALIZED)
#define NEEDS_CHOICE NEEDS_INIT; REQUIRE(has_device, NO_CONTEXT)

const char *aclGetRecentErrMsg(void) { return "stand-in failure\n  and its trace"; }
const char *aclrtGetSocName(void) { return "Stand-in NPU"; }

int aclInit(const char *configuration) {
    ENTER;
    return initialised++ ? REPEAT_INITIALIZE : SUCCESS;
}

int aclrtGetDeviceCount(uint32_t *count) {
    NEEDS_INIT;
    *count = device_count();
    return SUCCESS;
}

int aclrtSetDevice(int32_t device) {
    NEEDS_INIT;
    REQUIRE(device >= 0 && device < device_count(), INVALID_DEVICE);
    has_device = 1;
    log_call("aclrtSetDevice device=%d mpi_started=%d\n", device, mpi_has_started());
    return SUCCESS;
}

int aclrtGetMemInfo(int memory, size_t *free_bytes, size_t *total) {
    enum { HBM = 1 };
    NEEDS_CHOICE;
    *free_bytes = *total = 0;
    return memory == HBM ? memory_info(free_bytes, total) : SUCCESS;
}

int aclrtMalloc(void **address, size_t bytes, int policy) {
    NEEDS_CHOICE;
    REQUIRE(policy >= 0 && policy <= 5, INVALID_VALUE);
    return allocate(__func__, address, bytes, DEVICE);
}

int aclrtFree(void *address) { NEEDS_CHOICE; return release(__func__, address, DEVICE); }
int aclrtMallocHost(void **address, size_t bytes) { NEEDS_CHOICE; return allocate(__func__, address, bytes, PINNED); }
int aclrtFreeHost(void *address) { NEEDS_CHOICE; return release(__func__, address, PINNED); }

int aclrtMemset(void *address, size_t room, int32_t byte, size_t bytes) {
    NEEDS_CHOICE;
    REQUIRE(bytes <= room, INVALID_VALUE);
    return set_now(address, byte, bytes);
}

static int is_between_host_and_import(void *to, const void *from, int kind) {
    return kind != DEVICE_TO_DEVICE && (region_of(to, 1, IMPORTED) || region_of(from, 1, IMPORTED));
}

int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int kind) {
    NEEDS_CHOICE;
    REQUIRE(bytes <= room && !is_between_host_and_import(to, from, kind), INVALID_VALUE);
    return copy_now(to, from, bytes, kind);
}

int aclrtMemcpyAsync(void *to, size_t room, const void *from, size_t bytes, int kind, stream *queue) {
    NEEDS_CHOICE;
    REQUIRE(bytes <= room && !is_between_host_and_import(to, from, kind), INVALID_VALUE);
    REQUIRE(kind != HOST_TO_HOST && ((size_t)to | (size_t)from) % 64 == 0, INVALID_VALUE);
    REQUIRE(kind == DEVICE_TO_DEVICE || region_of(kind == HOST_TO_DEVICE ? from : to, bytes, PINNED), INVALID_VALUE);
    return start_copy(to, from, bytes, kind, queue);
}

int aclrtCreateStream(stream **created) { NEEDS_CHOICE; return create_stream(created); }
int aclrtDestroyStream(stream *queue) { NEEDS_CHOICE; return destroy_stream(queue); }
int aclrtSynchronizeStream(stream *queue) { NEEDS_CHOICE; return finish(queue); }

int aclrtIpcMemGetExportKey(void *address, size_t bytes, char *key, size_t length, uint64_t flags) {
    NEEDS_CHOICE;
    REQUIRE(length == 65 && flags == 1 && region_of(address, bytes, DEVICE), INVALID_VALUE);
    return export_memory(key, address);
}

static struct import {
    ipc_handle key;
    void *address;
} imports[256];
static int import_count;

int aclrtIpcMemImportByKey(void **address, const char *key, uint64_t flags) {
    NEEDS_CHOICE;
    REQUIRE(flags == 1 && import_count < 256 && !import_memory(address, key), INVALID_VALUE);
    imports[import_count].address = *address;
    strcpy(imports[import_count++].key.text, key);
    return SUCCESS;
}

int aclrtIpcMemClose(const char *key) {
    NEEDS_CHOICE;
    for (int i = import_count; i-- > 0;)
        if (!strcmp(imports[i].key.text, key)) return release(__func__, imports[i].address, IMPORTED);
    return atoi(key) == getpid() ? SUCCESS : INVALID_VALUE;
}
