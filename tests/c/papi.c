/* A stand-in for PAPI, for machines with no counters. Its header checks the signatures.
 * It has one counter, so a second event needs multiplexing; the nth event counts n for each start so far. */
#include <papi.h>

static int is_initialised, is_multiplexed, is_counting, events, starts;

int PAPI_library_init(int version) {
    is_initialised = version == PAPI_VER_CURRENT;
    return is_initialised ? version : PAPI_EINVAL;
}

int PAPI_create_eventset(int *set) {
    if (!is_initialised || *set != PAPI_NULL) return PAPI_EINVAL;
    *set = 7;
    return PAPI_OK;
}

int PAPI_add_named_event(int set, const char *name) {
    if (set != 7 || !*name) return PAPI_EINVAL;
    if (events && !is_multiplexed) return PAPI_ECNFLCT;
    events++;
    return PAPI_OK;
}

int PAPI_multiplex_init(void) { return PAPI_OK; }

int PAPI_set_multiplex(int set) {
    is_multiplexed = set == 7;
    return PAPI_OK;
}

int PAPI_start(int set) {
    if (set != 7 || is_counting++) return PAPI_EISRUN;
    starts++;
    return PAPI_OK;
}

int PAPI_stop(int set, long long *values) {
    if (set != 7 || !is_counting--) return PAPI_ENOTRUN;
    for (int event = 0; event < events; event++) values[event] = (event + 1LL) * starts;
    return PAPI_OK;
}
