/* Follows requests from start to completion: data in flight can only be damaged once it has arrived. */
#include <pthread.h>
#include <stdlib.h>

#include "faults.h"

static struct entry {
    MPI_Request request;
    struct call call; /* of a persistent request */
    char *doomed;     /* the byte to damage on completion */
    bool persistent;
    struct entry *next;
} *entries;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

long bytes_of(long count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count) PMPI_Type_size_x(type, &size);
    return count * size;
}

void damage(char *byte) {
    if (byte) *byte ^= 1;
}

static void add(struct entry entry) {
    struct entry *added = malloc(sizeof *added);
    *added = entry;
    pthread_mutex_lock(&lock);
    added->next = entries;
    entries = added;
    pthread_mutex_unlock(&lock);
}

/* Takes the entry of a request off the list; false if it has none. */
static bool take(MPI_Request request, bool persistent, struct entry *taken) {
    if (!entries) return false;
    pthread_mutex_lock(&lock);
    struct entry **link = &entries;
    while (*link && ((*link)->request != request || (*link)->persistent != persistent)) link = &(*link)->next;
    struct entry *found = *link;
    if (found) *taken = *found, *link = found->next;
    pthread_mutex_unlock(&lock);
    free(found);
    return found != NULL;
}

void damage_on_completion(MPI_Request request, char *byte) {
    if (byte) add((struct entry){.request = request, .doomed = byte});
}

void remember_persistent(MPI_Request request, struct call call) {
    add((struct entry){.request = request, .call = call, .persistent = true});
}

static void completed(MPI_Request request) {
    struct entry entry;
    if (take(request, false, &entry)) damage(entry.doomed);
}

/* Gives the call that made the last of these persistent requests, and chooses their damage. */
static struct call started(const char *name, int count, const MPI_Request *requests) {
    struct entry entry = {.call = NO_DATA};
    for (int i = 0; i < count; i++) {
        if (!take(requests[i], true, &entry)) continue;
        add(entry);
        entry.call.name = name;
        damage_on_completion(requests[i], victim(&entry.call, entry.call.received, false));
    }
    note(" requests=%d kind=%s", count, entry.call.received.count ? "receive" : "send");
    return entry.call;
}

static struct call freed(MPI_Request request) {
    struct entry entry;
    take(request, true, &entry);
    return NO_DATA;
}

int MPI_Start(MPI_Request *request) {
    UNLESS_WATCHED(Start, (request));
    BEGIN(Start, started("Start", 1, request));
    return PMPI_Start(request);
}

int MPI_Startall(int count, MPI_Request requests[]) {
    UNLESS_WATCHED(Startall, (count, requests));
    BEGIN(Startall, started("Startall", count, requests));
    return PMPI_Startall(count, requests);
}

int MPI_Request_free(MPI_Request *request) {
    BEGIN(Request_free, freed(*request));
    return PMPI_Request_free(request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    MPI_Request handle = *request;
    BEGIN(Wait, NO_DATA);
    result = PMPI_Wait(request, status);
    completed(handle);
    after(&call);
    return result;
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    MPI_Request handle = *request;
    BEGIN(Test, NO_DATA);
    result = PMPI_Test(request, done, status);
    if (*done) completed(handle);
    return result;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    MPI_Request handles[count + 1];
    for (int i = 0; i < count; i++) handles[i] = requests[i];
    BEGIN(Waitall, (note(" requests=%d", count), NO_DATA));
    result = PMPI_Waitall(count, requests, statuses);
    for (int i = 0; i < count; i++) completed(handles[i]);
    after(&call);
    return result;
}
