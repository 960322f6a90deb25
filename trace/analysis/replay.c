#include "trace/analysis/replay.h"

#include "trace/model/detection.h"

#include <string.h>

// The rows of one kind that were made here.
struct made_rows {
    LIST(uint64_t) columns[BATCH_COLUMNS];
};

// It stands in for the trace's source.
struct replay {
    const struct trace_source *stored;
    void *stored_state;
    struct made_rows steps, phases;
};

// Steps and phases have only numbers, and the processor puts the low byte first.
static void add_row(struct made_rows *rows, enum record_kind kind, const void *record) {
    static const size_t sizes[] = {
        [FIELD_U8] = 1, [FIELD_U16] = 2, [FIELD_U32] = 4, [FIELD_U64] = 8};
    const struct schema_kind *schema = schema_kind(kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct schema_field *field = &schema->fields[i];
        uint64_t value = 0;
        memcpy(&value, (const char *)record + field->offset, sizes[field->type]);
        *LIST_ADD(rows->columns[i]) = value;
    }
}

static void keep_step(void *context, const struct record_step *step) {
    add_row(&((struct replay *)context)->steps, RECORD_STEP, step);
}

static void keep_phase(void *context, const struct record_phase *phase) {
    add_row(&((struct replay *)context)->phases, RECORD_PHASE, phase);
}

struct replay_scan {
    const struct replay *replay;
    void *stored;
    uint64_t made, wanted; // the kinds of made rows that were asked for, and are yet to be given
    bool only_made;
};

#define MADE_PART UINT64_MAX

// The stored source finds its state in the trace.
static void *scan_start(struct trace *trace, uint64_t kinds, const struct selection *selection) {
    struct replay *replay = trace->state;
    uint64_t made = KIND(STEP) | KIND(PHASE);
    struct replay_scan *scan = heap_zeroed(1, sizeof *scan);
    trace->state = replay->stored_state;
    *scan =
        (struct replay_scan){replay, replay->stored->scan_start(trace, kinds & ~made, selection),
                             kinds & made, kinds & made, false};
    trace->state = replay;
    return scan;
}

static bool give(struct replay_scan *scan, enum record_kind kind, const struct made_rows *rows,
                 struct batch *batch) {
    uint64_t bit = UINT64_C(1) << kind;
    if (!(scan->wanted & bit) || !rows->columns[0].count)
        return false;
    scan->wanted &= ~bit;
    *batch = (struct batch){.kind = kind, .rows = rows->columns[0].count};
    for (size_t i = 0; i < BATCH_COLUMNS; i++)
        batch->columns[i] = rows->columns[i].items;
    return true;
}

static bool scan_next(void *state, struct batch *batch) {
    struct replay_scan *scan = state;
    return give(scan, RECORD_STEP, &scan->replay->steps, batch) ||
           give(scan, RECORD_PHASE, &scan->replay->phases, batch) ||
           (!scan->only_made && scan->replay->stored->scan_next(scan->stored, batch));
}

static void scan_parts(void *state, pair_list *parts) {
    const struct replay_scan *scan = state;
    *LIST_ADD(*parts) = (struct pair){0, MADE_PART};
    scan->replay->stored->scan_parts(scan->stored, parts);
}

static void scan_seek(void *state, uint64_t part) {
    struct replay_scan *scan = state;
    scan->only_made = part == MADE_PART;
    scan->wanted = scan->only_made ? scan->made : 0;
    if (!scan->only_made)
        scan->replay->stored->scan_seek(scan->stored, part);
}

static const struct launch *scan_launches(void *state) {
    const struct replay_scan *scan = state;
    return scan->replay->stored->scan_launches(scan->stored);
}

static void scan_stop(void *state) {
    struct replay_scan *scan = state;
    scan->replay->stored->scan_stop(scan->stored);
    free(scan);
}

static void close_replay(void *state) {
    struct replay *replay = state;
    replay->stored->close(replay->stored_state);
    for (size_t i = 0; i < BATCH_COLUMNS; i++) {
        free(replay->steps.columns[i].items);
        free(replay->phases.columns[i].items);
    }
    free(replay);
}

void replay_detect_steps(struct trace *trace) {
    static const struct trace_source source = {scan_start, scan_next, scan_stop,    close_replay,
                                               scan_parts, scan_seek, scan_launches};
    struct replay *replay = heap_zeroed(1, sizeof *replay);
    detection_find(trace, (struct detection_handler){keep_step, keep_phase, replay});
    replay->stored = trace->source;
    replay->stored_state = trace->state;
    trace->source = &source;
    trace->state = replay;
}
