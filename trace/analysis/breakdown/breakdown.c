#include "trace/analysis/breakdown/breakdown.h"

void breakdown_init(struct breakdown *breakdown) {
    *breakdown = (struct breakdown){0};
    paths_init(&breakdown->paths);
}

void spent_merge(struct time_spent *into, const struct time_spent *from) {
    occupation_merge(&into->occupation, &from->occupation);
    for (size_t i = 0; i < IDLE_CAUSES; i++)
        capped_add(&into->idle_ns[i], from->idle_ns[i]);
    capped_add(&into->inferred_ns, from->inferred_ns);
}

struct meaning words_idle_cause(enum idle_cause cause) {
    static const struct meaning causes[IDLE_CAUSES] = {
        [IDLE_HOST_LATE] = {"host_late", "host late"},
        [IDLE_BLOCKING_CALL] = {"blocking_call", "blocking call"},
        [IDLE_OTHER_STREAM] = {"other_stream", "other stream"},
        [IDLE_LAUNCH_GAP] = {"launch_gap", "launch gap"},
        [IDLE_UNKNOWN] = {"unknown", "unknown"}};
    return causes[cause];
}

struct meaning words_critical_kind(enum critical_kind kind) {
    static const struct meaning kinds[CRITICAL_KINDS] = {
        [CRITICAL_COMPUTE] = {"compute", "compute"},
        [CRITICAL_COMMUNICATION] = {"communication", "communication"},
        [CRITICAL_COPY] = {"copy", "copies"},
        [CRITICAL_HOST] = {"host", "host code"},
        [CRITICAL_CALL] = {"call", "CUDA calls"},
        [CRITICAL_LATENCY] = {"latency", "latency"},
        [CRITICAL_UNKNOWN] = {"unknown", "unknown"}};
    return kinds[kind];
}

// What counts in steps comes before what only starting up cost.
static int greatest_first(const uint64_t *a_ns, const uint64_t *b_ns) {
    return a_ns[IN_STEPS] != b_ns[IN_STEPS] ? order_of(b_ns[IN_STEPS], a_ns[IN_STEPS])
                                            : order_of(b_ns[IN_ALL], a_ns[IN_ALL]);
}

static int rows_in_order(const void *left, const void *right) {
    const struct critical_row *a = left, *b = right;
    int order = greatest_first(a->path_ns, b->path_ns);
    order = order ? order : order_of(b->total_ns, a->total_ns);
    return order ? order : order_of(a->word, b->word);
}

static int blockers_in_order(const void *left, const void *right) {
    const struct blocker *a = left, *b = right;
    int order = greatest_first(a->idle_ns, b->idle_ns);
    order = order ? order : order_of(b->blocked_ns, a->blocked_ns);
    return order ? order : order_of(a->path, b->path);
}

void breakdown_finish(struct breakdown *breakdown) {
    LIST_SORT(breakdown->critical.rows, rows_in_order);
    LIST_SORT(breakdown->blockers, blockers_in_order);
}

void breakdown_free(struct breakdown *breakdown) {
    paths_free(&breakdown->paths);
    free(breakdown->devices.items);
    distribution_free(&breakdown->launch_delays_ns);
    distribution_free(&breakdown->queue_depths);
    free(breakdown->critical.rows.items);
    idmap_free(&breakdown->critical.keys);
    free(breakdown->blockers.items);
    dictionary_free(&breakdown->blocker_keys);
}
