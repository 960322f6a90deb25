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

bool trace_has_ledger(const struct trace *trace) {
    return (!trace->imported || catalog_meta(&trace->catalog, "ledger").data) &&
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

static void store(void *place, enum field_type type, uint64_t value) {
    if (type == FIELD_U8)
        *(uint8_t *)place = (uint8_t)value;
    else if (type == FIELD_U16)
        *(uint16_t *)place = (uint16_t)value;
    else if (type == FIELD_U64)
        *(uint64_t *)place = value;
    else
        *(uint32_t *)place = (uint32_t)value;
}

void batch_record(const struct batch *batch, size_t row, void *record) {
    const struct schema_kind *schema = schema_kind(batch->kind);
    for (size_t column = 0; column < schema->field_count; column++) {
        const struct schema_field *field = &schema->fields[column];
        void *place = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            *(struct text *)place = batch->texts[column][row];
        else
            store(place, field->type, batch->columns[column][row]);
    }
}
