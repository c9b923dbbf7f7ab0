/* Writes one line for each call: its name, then KEY=VALUE for each argument. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "faults.h"

static int file = -1;
static __thread char arguments[2048];

void open_record(void) {
    char name[32];
    snprintf(name, sizeof name, "calls.%d", world_rank);
    file = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
}

void note(const char *format, ...) {
    if (!recording) return;
    size_t used = strlen(arguments);
    va_list values;
    va_start(values, format);
    vsnprintf(arguments + used, sizeof arguments - used, format, values);
    va_end(values);
}

/* Unbuffered, so that the record of a job that crashes or hangs is whole. */
void record(const char *name) {
    if (!recording) return;
    if (file >= 0) dprintf(file, "%s%s\n", name, arguments);
    arguments[0] = '\0';
}

void note_buffer(const char *key, const void *buffer) {
    if (buffer == MPI_IN_PLACE) note(" %s=in_place", key);
    else note(" %s=0x%zx", key, (size_t)buffer);
}

/* A derived type has no name, so give its payload and extent in bytes. */
void note_type(const char *key, MPI_Datatype type) {
    if (!recording) return;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Aint unused, extent;
    PMPI_Type_get_name(type, name, &length);
    PMPI_Type_get_extent(type, &unused, &extent);
    if (strncmp(name, "MPI_", 4)) note(" %s=derived:%ld/%ld", key, bytes_of(1, type), (long)extent);
    else note(" %s=%s", key, name);
}

void note_list(const char *key, const int *values, int count) {
    note(" %s=", key);
    for (int i = 0; recording && i < count; i++) note(i ? ",%d" : "%d", values[i]);
}

void note_op(MPI_Op op) {
    note(" op=%s", op == MPI_SUM ? "sum" : op == MPI_MIN ? "min" : op == MPI_MAX ? "max" : "other");
}

void note_comm(MPI_Comm comm) { note(" comm=%s", comm == MPI_COMM_WORLD ? "world" : "other"); }
