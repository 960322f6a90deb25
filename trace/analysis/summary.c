#include "trace/analysis/summary.h"

#include "trace/analysis/busy.h"

static void add_work(struct work *work, enum timing timing, uint64_t duration_ns, uint64_t bytes) {
    work->count++;
    work->timings[timing]++;
    capped_add(&work->bytes, bytes);
    if (timing == TIMING_GOOD)
        capped_add(&work->total_ns, duration_ns);
}

static void add_kernels(struct summary *summary, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const uint64_t *start_ns = batch->columns[COLUMN_kernel_start_ns];
    const uint64_t *duration_ns = batch->columns[COLUMN_kernel_duration_ns];
    struct totals *totals = &summary->totals;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        add_work(&totals->kernels, pick.timing, duration_ns[pick.row], 0);
        window_counts_add(&summary->window_kernels, batch_anchor_ns(batch, pick.row));
        uint64_t call_ns = batch->call_ns[pick.row];
        totals->without_launch += !call_ns;
        totals->before_launch += pick.timing == TIMING_GOOD && start_ns[pick.row] < call_ns;
    }
}

static void add_transfers(struct totals *totals, const struct cursor *cursor) {
    const uint64_t *const *columns = cursor->batch.columns;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        uint64_t direction = columns[COLUMN_transfer_direction][pick.row];
        uint64_t duration_ns = columns[COLUMN_transfer_duration_ns][pick.row];
        uint64_t bytes = columns[COLUMN_transfer_bytes][pick.row];
        if (direction >= TRANSFER_DIRECTIONS)
            direction = TRANSFER_UNKNOWN;
        add_work(&totals->directions[direction], pick.timing, duration_ns, bytes);
        add_work(direction == TRANSFER_MEMSET ? &totals->memsets : &totals->copies, pick.timing,
                 duration_ns, bytes);
    }
}

static void add_calls(struct summary *summary, const struct cursor *cursor) {
    const uint64_t *const *columns = cursor->batch.columns;
    struct totals *totals = &summary->totals;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        size_t row = cursor->picks.items[i].row;
        size_t api = catalog_name_index(&cursor->trace->catalog, columns[COLUMN_call_api][row]);
        LIST_RESERVE(summary->calls, api + 1);
        summary->calls.items[api]++;
        uint64_t category = columns[COLUMN_call_category][row];
        bool failed = columns[COLUMN_call_status][row] != 0;
        bool ran = !failed && !(columns[COLUMN_call_flags][row] & CALL_CAPTURED);
        totals->failed_calls += failed;
        totals->launches += ran && (category == CALL_LAUNCH || category == CALL_GRAPH_LAUNCH);
        if (category == CALL_SYNC && cursor->picks.items[i].timing == TIMING_GOOD)
            capped_add(&totals->sync_ns, columns[COLUMN_call_duration_ns][row]);
    }
    totals->has_calls |= cursor->picks.count > 0;
}

static void add_batch(struct summary *summary, const struct cursor *cursor, struct busy *busy) {
    struct totals *totals = &summary->totals;
    enum record_kind kind = cursor->batch.kind;
    if (kind == RECORD_KERNEL || kind == RECORD_TRANSFER) {
        busy_add(busy, cursor);
        totals->windowless += cursor->windowless;
        totals->has_gpu |= cursor->picks.count > 0;
    }
    if (kind == RECORD_KERNEL)
        add_kernels(summary, cursor);
    else if (kind == RECORD_TRANSFER)
        add_transfers(totals, cursor);
    else if (kind == RECORD_CALL)
        add_calls(summary, cursor);
    else if (kind == RECORD_RANGE)
        totals->ranges += cursor->picks.count;
}

// It reads every kind, used or not, since only reading a chunk shows whether it is damaged.
static void read_events(struct summary *summary, struct trace *trace,
                        const struct selection *selection, struct kernel_table *table,
                        struct device_levels *traced, struct evidence *evidence) {
    struct busy busy = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, KINDS_ALL, selection);
    while (cursor_next(&cursor)) {
        add_batch(summary, &cursor, &busy);
        evidence_add_batch(evidence, &cursor);
        levels_add_events(traced, &cursor, 0, FOREVER);
        if (table && cursor.batch.kind == RECORD_KERNEL)
            kernels_add(table, &cursor);
    }
    cursor_close(&cursor);
    if (table)
        kernels_merge(table, trace);
    busy_finish(&busy, trace, selection);
    summary->totals.busy_ns = busy.busy_ns;
    summary->totals.span_ns = busy.span_ns;
    summary->totals.occupation = busy.occupation;
    summary->totals.late_ns = busy.late_ns;
}

void summary_read(struct summary *summary, struct trace *trace, const struct selection *selection,
                  struct kernel_table *table, struct findings *findings) {
    struct coverage coverage = coverage_of(selection);
    *summary = (struct summary){
        .coverage = coverage,
        .totals = {.has_gpu = coverage.gpu,
                   .has_calls = coverage.calls,
                   .has_ranges = coverage.ranges},
    };
    window_counts_start(&summary->window_kernels, selection);
    struct device_levels traced = {0};
    struct evidence evidence = {.trace = trace};
    read_events(summary, trace, selection, table, &traced, &evidence);
    window_counts_finish(&summary->window_kernels);
    summary->totals.has_ranges |= summary->totals.ranges > 0;
    struct rollups rollups;
    rollups_read(&rollups, trace);
    trends_add_rollups(&evidence.trends, selection, &rollups);
    steps_read(&summary->steps, trace, selection, &rollups,
               &(struct step_visitor){.visit = evidence_add_step, .context = &evidence});
    evidence_finish(&evidence);
    rollups_free(&rollups);
    summary->memory = memory_read(trace, selection, &summary->steps, &traced, NULL);
    device_levels_free(&traced);
    failures_read(&summary->failures, trace, selection);
    findings_judge(findings, &evidence, selection, summary->memory.framework);
    evidence_free(&evidence);
}

void summary_free(struct summary *summary) {
    steps_free(&summary->steps);
    failures_free(&summary->failures);
    free(summary->calls.items);
    window_counts_free(&summary->window_kernels);
}

static void merge_work(struct work *into, const struct work *from) {
    into->count += from->count;
    capped_add(&into->bytes, from->bytes);
    capped_add(&into->total_ns, from->total_ns);
    for (size_t i = 0; i < TIMING_LIMIT; i++)
        into->timings[i] += from->timings[i];
}

void totals_merge(struct totals *into, const struct totals *from) {
    into->has_gpu |= from->has_gpu;
    into->has_calls |= from->has_calls;
    into->has_ranges |= from->has_ranges;
    merge_work(&into->kernels, &from->kernels);
    merge_work(&into->copies, &from->copies);
    merge_work(&into->memsets, &from->memsets);
    for (size_t i = 0; i < TRANSFER_DIRECTIONS; i++)
        merge_work(&into->directions[i], &from->directions[i]);
    into->without_launch += from->without_launch;
    into->before_launch += from->before_launch;
    into->windowless += from->windowless;
    capped_add(&into->busy_ns, from->busy_ns);
    capped_add(&into->span_ns, from->span_ns);
    occupation_merge(&into->occupation, &from->occupation);
    capped_add(&into->late_ns, from->late_ns);
    into->launches += from->launches;
    into->failed_calls += from->failed_calls;
    capped_add(&into->sync_ns, from->sync_ns);
    into->ranges += from->ranges;
}

uint64_t work_untimed(const struct work *work) {
    return work->count - work->timings[TIMING_GOOD];
}

struct maybe work_total_ns(const struct work *work) {
    return known_if(!work->count || work->timings[TIMING_GOOD], work->total_ns);
}

bool totals_timed(const struct totals *totals) {
    struct work all = totals->kernels;
    merge_work(&all, &totals->copies);
    merge_work(&all, &totals->memsets);
    return totals->has_gpu && work_total_ns(&all).known;
}

struct maybe totals_late_ns(const struct totals *totals, uint64_t lost) {
    bool untimed = work_untimed(&totals->kernels) || work_untimed(&totals->copies) ||
                   work_untimed(&totals->memsets);
    return known_if(totals_timed(totals) && !lost && !untimed && !totals->without_launch,
                    totals->late_ns);
}
