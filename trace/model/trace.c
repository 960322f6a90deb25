#include "trace/model/trace.h"

#include <string.h>

// These only tell garbage from time, so they are generous: GPU clocks are mapped to the host's.
#define EARLY_SLACK_NS SECOND_NS
#define LATE_SLACK_NS (3600 * SECOND_NS)
#define UNENDED_SLACK_NS (SECOND_NS * 3600 * 24 * 30)

void trace_close(struct trace *trace) {
    trace->source->close(trace->state);
    catalog_free(&trace->catalog);
    for (size_t i = 0; i < trace->files.count; i++)
        free(trace->files.items[i]);
    free(trace->files.items);
    free(trace);
}

struct maybe trace_launches(const struct trace *trace) {
    uint64_t launches = trace->health.end.launches;
    bool counted = !trace->imported || launches || trace->catalog.settings.record & RECORDS_API;
    return known_if(trace->health.ended && counted && !trace_is_embedded(trace), launches);
}

bool trace_is_embedded(const struct trace *trace) {
    return catalog_meta(&trace->catalog, "embedded").data != NULL;
}

struct maybe trace_cuda_bytes(const struct trace *trace, uint64_t live_bytes) {
    return known_if(!trace_is_embedded(trace), live_bytes);
}

bool trace_has_step_peaks(const struct trace *trace) {
    return trace->catalog.settings.record & RECORDS_MEMORY && !trace_is_embedded(trace);
}

bool trace_has_ledger(const struct trace *trace) {
    return !trace_is_embedded(trace) &&
           (!trace->imported || catalog_meta(&trace->catalog, "ledger").data) &&
           trace->catalog.settings.record & RECORDS_MEMORY;
}

bool trace_is_cut(const struct trace *trace) {
    return !trace->health.ended || trace->health.torn_segments;
}

bool trace_is_whole(const struct trace *trace) {
    const struct health *health = &trace->health;
    return !trace_is_cut(trace) && !health->damaged_chunks && !health->missing_chunks &&
           !health->missing_segments;
}

bool trace_is_complete(const struct trace *trace) {
    return trace_is_whole(trace) && !trace->health.dropped_segments;
}

uint64_t trace_earliest_ns(const struct trace *trace) {
    return greater(1, floored_difference(trace->catalog.start_ns.value, EARLY_SLACK_NS));
}

uint64_t trace_latest_ns(const struct trace *trace) {
    uint64_t latest_ns = INT64_MAX;
    if (trace->health.ended)
        latest_ns = capped_sum(trace->health.end.time_ns, LATE_SLACK_NS);
    else if (trace->last_ns.known)
        latest_ns = capped_sum(trace->last_ns.value, UNENDED_SLACK_NS);
    return lesser(latest_ns, INT64_MAX);
}

#define CELL(batch, column, row, type) \
    _Generic((type){0}, struct text : (batch)->texts, default : (batch)->columns)[column][row]
#define COPY_FIELD(kind, type, field, role) \
    into->field = CELL(batch, COLUMN_##kind##_##field, row, SCHEMA_TYPE_##type);
#define COPY_KIND(number, CONSTANT, kind, class)                                   \
    static void copy_##kind(const struct batch *batch, size_t row, void *record) { \
        struct record_##kind *into = record;                                       \
        CONSTANT##_FIELDS(COPY_FIELD, kind)                                        \
    }
RECORD_KINDS(COPY_KIND)

#define COPIER(number, CONSTANT, kind, class) [number] = copy_##kind,
void batch_record(const struct batch *batch, size_t row, void *record) {
    static void (*const copiers[])(const struct batch *, size_t, void *) = {RECORD_KINDS(COPIER)};
    copiers[batch->kind](batch, row, record);
}
