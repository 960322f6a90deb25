#include "trace/model/cursor.h"

// The stretch that holds a moment. Neighbouring rows mostly share it, so the time that has the same
// answer is remembered.
struct place {
    uint64_t from_ns, to_ns;
    uint32_t stretch;
};

// What judging the rows of one batch needs.
struct judge {
    const uint64_t *start_ns, *duration_ns, *gpu_flags;
    uint64_t earliest_ns, latest_ns;
};

void cursor_open(struct cursor *cursor, struct trace *trace, uint64_t kinds,
                 const struct selection *selection) {
    *cursor = (struct cursor){
        .trace = trace, .selection = selection, .kinds = kinds, .by_any_part = KIND(RANGE)};
    cursor->scan = trace->source->scan_start(trace, kinds, selection);
}

void cursor_rewind(struct cursor *cursor) {
    const struct trace_source *source = cursor->trace->source;
    source->scan_stop(cursor->scan);
    cursor->scan = source->scan_start(cursor->trace, cursor->kinds, cursor->selection);
}

void cursor_close(struct cursor *cursor) {
    cursor->trace->source->scan_stop(cursor->scan);
    free(cursor->picks.items);
}

static struct place place_of(const struct selection *selection, uint64_t time_ns) {
    const pair_list *stretches = selection_stretches(selection);
    const struct pair *items = stretches->items;
    size_t at = times_after(stretches, time_ns);
    bool more = at < stretches->count;
    if (more && items[at].key <= time_ns)
        return (struct place){items[at].key, items[at].value, (uint32_t)at};
    return (struct place){at ? items[at - 1].value : 0, more ? items[at].key : FOREVER, NO_STRETCH};
}

static struct judge judge_of(const struct trace *trace, const struct batch *batch) {
    struct judge judge = {.start_ns = batch->columns[0],
                          .earliest_ns = trace_earliest_ns(trace),
                          .latest_ns = trace_latest_ns(trace)};
    if (schema_kind(batch->kind)->fields[1].role == ROLE_SPAN)
        judge.duration_ns = batch->columns[1];
    if (batch->kind == RECORD_KERNEL)
        judge.gpu_flags = batch->columns[COLUMN_kernel_flags];
    else if (batch->kind == RECORD_TRANSFER)
        judge.gpu_flags = batch->columns[COLUMN_transfer_flags];
    else
        judge.earliest_ns = 0; // a range or a call may be older than CUDA's start
    return judge;
}

static inline enum timing timing_of(const struct judge *judge, size_t row) {
    uint64_t flags = judge->gpu_flags ? judge->gpu_flags[row] : 0;
    if (flags & (GPU_UNTIMED | GPU_REVERSED))
        return flags & GPU_REVERSED ? TIMING_REVERSED : TIMING_NONE;
    uint64_t start_ns = judge->start_ns[row];
    uint64_t end_ns = capped_sum(start_ns, judge->duration_ns ? judge->duration_ns[row] : 0);
    return start_ns < judge->earliest_ns || end_ns > judge->latest_ns ? TIMING_ABSURD : TIMING_GOOD;
}

static void pick_rows(struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const struct selection *selection = cursor->selection;
    enum chunk_class chunk_class = schema_kind(batch->kind)->chunk_class;
    bool traced_kind = chunk_class == CHUNK_HOST || chunk_class == CHUNK_GPU;
    bool needs_window = (traced_kind && !selection->around_windows) ||
                        (selection->filter && selection->filter->window);
    bool narrows = selection_narrows(selection);
    struct judge judge = judge_of(cursor->trace, batch);
    struct place place = {0};
    size_t count = 0;
    for (size_t row = 0; row < batch->rows; row++) {
        uint64_t anchor_ns = batch_anchor_ns(batch, row);
        if (narrows && !selection_holds(selection, anchor_ns))
            continue;
        if (anchor_ns < place.from_ns || anchor_ns >= place.to_ns)
            place = place_of(selection, anchor_ns);
        if (place.stretch != NO_STRETCH || !needs_window)
            cursor->picks.items[count++] =
                (struct pick){(uint32_t)row, place.stretch, timing_of(&judge, row)};
        else if (!times_cover(&cursor->trace->catalog.windows.times, anchor_ns, anchor_ns))
            cursor->windowless++;
    }
    cursor->picks.count = count;
}

// A range names all that happens under it, so it belongs wherever any part of it lies.
static void pick_ranges(struct cursor *cursor) {
    struct judge judge = judge_of(cursor->trace, &cursor->batch);
    bool narrows = selection_narrows(cursor->selection);
    struct place place = {0};
    cursor->picks.count = 0;
    for (size_t row = 0; row < cursor->batch.rows; row++) {
        enum timing timing = timing_of(&judge, row);
        uint64_t start_ns = cursor->batch.columns[0][row];
        uint64_t duration_ns = cursor->batch.columns[1][row];
        uint64_t end_ns = capped_sum(start_ns, timing == TIMING_GOOD ? greater(duration_ns, 1) : 1);
        if (end_ns <= cursor->selection->from_ns || start_ns >= cursor->selection->to_ns)
            continue;
        if (start_ns < place.from_ns || start_ns >= place.to_ns)
            place = place_of(cursor->selection, start_ns);
        bool starts_inside = place.stretch != NO_STRETCH &&
                             (!narrows || selection_holds(cursor->selection, start_ns));
        uint32_t stretch = starts_inside
                               ? place.stretch
                               : selection_stretch_in(cursor->selection, start_ns, end_ns);
        if (stretch != NO_STRETCH)
            cursor->picks.items[cursor->picks.count++] =
                (struct pick){(uint32_t)row, stretch, timing};
    }
}

bool cursor_next(struct cursor *cursor) {
    if (!cursor->trace->source->scan_next(cursor->scan, &cursor->batch))
        return false;
    LIST_RESERVE(cursor->picks, cursor->batch.rows);
    cursor->windowless = 0;
    if (cursor->by_any_part >> cursor->batch.kind & 1)
        pick_ranges(cursor);
    else
        pick_rows(cursor);
    return true;
}
