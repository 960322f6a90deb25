#include "trace/analysis/steps.h"

#include "trace/analysis/coverage.h"
#include "trace/analysis/step_cost.h"
#include "trace/model/timeline.h"

// GPU work is added to so many steps at a time, so that memory doesn't grow with their number.
enum { PAGE_STEPS = 1 << 16 };

struct page {
    LIST(struct step_row) rows;
    pair_list counted; // of the rows whose GPU work is known: start and index
};

enum step_group steps_group_of(unsigned flags) {
    return flags & STEP_TRACED   ? STEPS_TRACED
           : flags & STEP_SLOWED ? STEPS_PARTLY_TRACED
                                 : STEPS_UNTRACED;
}

static enum step_group group_of(const struct catalog *catalog, const struct record_step *step) {
    bool touched = times_meet(&catalog->windows.gpu_times, step->start_ns,
                              capped_sum(step->start_ns, step->duration_ns));
    return steps_group_of(step->flags | (touched ? STEP_SLOWED : 0));
}

// In a trace whose steps name no source, the rule that was set told them all.
static enum step_source source_of_rule(const struct catalog *catalog) {
    struct text rule = catalog_meta(catalog, "step_source");
    for (enum step_source source = SOURCE_NONE; source < SOURCE_LIMIT; source++)
        if (text_is(rule, words_step_source(source).key))
            return source;
    return SOURCE_NONE;
}

static struct step_row row_of(const struct trace *trace, const struct event *event,
                              enum step_source by_rule) {
    const struct catalog *catalog = &trace->catalog;
    const struct record_step *step = &event->record.step;
    bool timed = event->timing == TIMING_GOOD;
    bool gpu = timed && step->flags & STEP_TRACED &&
               coverage_has_kernels(trace, step->start_ns, step->start_ns + step->duration_ns);
    bool sized = step->flags & (STEP_TENSORS | STEP_NO_FRAMEWORK);
    bool waits_seen = !trace->imported || catalog->settings.record & RECORDS_API || step->sync_ns;
    return (struct step_row){
        .number = step->number,
        .start_ns = step->start_ns,
        .launches = step->launches,
        .group = group_of(catalog, step),
        .stage = lesser(step->stage, STAGE_UNKNOWN),
        .source = step->source && step->source < SOURCE_LIMIT ? step->source : by_rule,
        .slow = step->flags & STEP_SLOW,
        .duration_ns = known_if(timed, step->duration_ns),
        .sync_ns = known_if(timed && waits_seen, step->sync_ns),
        .peak_bytes = known_if(trace_has_ledger(trace), step->peak_bytes),
        .peak_allocated_bytes = known_if(sized, step->peak_allocated_bytes),
        .peak_reserved_bytes =
            known_if(sized && (step->peak_reserved_bytes || !step->peak_allocated_bytes),
                     step->peak_reserved_bytes),
        .allocated_bytes = known_if(sized, step->allocated_bytes),
        .host_bytes = known_if(step->flags & STEP_HOST_TENSORS, step->host_bytes),
        .allocations = known_if(step->flags & STEP_ALLOCATIONS, step->allocations),
        .phases = timed ? step_phases_of(step) : (struct step_phases){0},
        .kernels = known_if(gpu, 0),
        .kernel_ns = known_if(gpu, 0),
    };
}

static void add_to_group(struct step_group_times *group, const struct step_row *row,
                         struct maybe rank) {
    if (!group->durations_ns.count || row->duration_ns.value > group->durations_ns.most) {
        group->slowest_step = row->number;
        group->slowest_rank = rank;
    }
    distribution_add(&group->durations_ns, row->duration_ns.value);
    capped_add(&group->launches, row->launches);
    capped_add(&group->sync_ns, row->sync_ns.value);
}

static void add_peaks(struct step_times *times, struct maybe allocated, struct maybe reserved) {
    times->peak_allocated_bytes = maybe_greater(times->peak_allocated_bytes, allocated);
    times->peak_reserved_bytes = maybe_greater(times->peak_reserved_bytes, reserved);
}

static void add_step(struct step_times *times, const struct step_row *row, struct maybe rank) {
    times->count++;
    times->slow += row->slow;
    times->sources[row->source]++;
    times->peak_bytes = maybe_greater(times->peak_bytes, row->peak_bytes);
    add_peaks(times, row->peak_allocated_bytes, row->peak_reserved_bytes);
    phase_times_add(&times->phases[row->group], &row->phases);
    if (!row->duration_ns.known) {
        times->absurd++;
        return;
    }
    add_to_group(&times->groups[row->group], row, rank);
    add_to_group(&times->stages[row->stage][row->group], row, rank);
}

static bool is_during(const struct step_row *row, uint64_t time_ns) {
    return time_ns >= row->start_ns && time_ns - row->start_ns < row->duration_ns.value;
}

static void add_kernels(struct page *page, const struct cursor *cursor) {
    const uint64_t *durations_ns = cursor->batch.columns[COLUMN_kernel_duration_ns];
    struct step_row *row = NULL;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        uint64_t anchor_ns = batch_anchor_ns(&cursor->batch, pick.row);
        if (!row || !is_during(row, anchor_ns)) {
            size_t after = pairs_search(&page->counted, anchor_ns + 1);
            row = after ? &page->rows.items[page->counted.items[after - 1].value] : NULL;
        }
        if (!row || !is_during(row, anchor_ns))
            continue;
        row->kernels.value++;
        if (pick.timing == TIMING_GOOD)
            capped_add(&row->kernel_ns.value, durations_ns[pick.row]);
    }
}

static void count_kernels(struct page *page, struct trace *trace) {
    uint64_t end_ns = 0;
    page->counted.count = 0;
    for (size_t i = 0; i < page->rows.count; i++) {
        const struct step_row *row = &page->rows.items[i];
        if (row->kernels.known && row->duration_ns.value) {
            *LIST_ADD(page->counted) = (struct pair){row->start_ns, i};
            end_ns = greater(end_ns, row->start_ns + row->duration_ns.value);
        }
    }
    if (!page->counted.count)
        return;
    struct selection selection = selection_between(trace, page->counted.items[0].key, end_ns);
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(KERNEL), &selection);
    while (cursor_next(&cursor))
        add_kernels(page, &cursor);
    cursor_close(&cursor);
}

static void turn_page(struct page *page, struct trace *trace, const struct step_visitor *visitor) {
    if (visitor->counts_kernels)
        count_kernels(page, trace);
    for (size_t i = 0; i < page->rows.count; i++) {
        struct step_row *row = &page->rows.items[i];
        row->kernels.known &= visitor->counts_kernels;
        if (!row->kernels.known || (row->kernels.value && !row->kernel_ns.value))
            row->kernel_ns.known = false;
        visitor->visit(visitor->context, row);
    }
    page->rows.count = 0;
}

static void add_bucket_to_group(struct step_group_times *group, const struct record_rollup *bucket,
                                struct maybe rank) {
    if (!group->durations_ns.count || bucket->max_ns > group->durations_ns.most) {
        group->slowest_step = bucket->slowest_step;
        group->slowest_rank = rank;
    }
    distribution_add_rollup(&group->durations_ns, bucket);
    capped_add(&group->launches, bucket->launches);
    capped_add(&group->sync_ns, bucket->sync_ns);
}

static void add_bucket(struct step_times *times, const struct trace *trace,
                       const struct record_rollup *bucket) {
    enum step_group group = steps_group_of(bucket->flags);
    struct rollup_tallies tallies;
    if (!rollup_tallies(bucket, &tallies))
        return;
    for (size_t i = 0; i < SOURCE_LIMIT; i++)
        times->sources[i ? i : source_of_rule(&trace->catalog)] += tallies.sources[i];
    times->count += bucket->count;
    times->rolled_up += bucket->count;
    times->slow += lesser(bucket->slow, bucket->count);
    if (trace_has_step_peaks(trace))
        times->peak_bytes = maybe_greater(times->peak_bytes, known(bucket->peak_bytes));
    if (bucket->peak_reserved_bytes)
        add_peaks(times, known(bucket->peak_allocated_bytes), known(bucket->peak_reserved_bytes));
    add_bucket_to_group(&times->groups[group], bucket, trace->rank);
    add_bucket_to_group(&times->stages[bucket->stage][group], bucket, trace->rank);
}

static void add_rollups(struct step_times *times, const struct selection *selection,
                        const struct rollups *rollups) {
    times->bad_rollups += rollups->unsound;
    for (size_t i = 0; i < rollups->buckets.count; i++) {
        const struct record_rollup *bucket = &rollups->buckets.items[i];
        enum share share = rollup_share(selection, bucket);
        if (share == SHARE_ALL)
            add_bucket(times, selection->trace, bucket);
        else if (share == SHARE_SOME)
            times->undivided += bucket->count;
    }
}

void steps_read(struct step_times *times, struct trace *trace, const struct selection *selection,
                const struct rollups *rollups, const struct step_visitor *visitor) {
    struct page page = {0};
    enum step_source by_rule = source_of_rule(&trace->catalog);
    struct step_costs costs;
    step_costs_init(&costs, trace);
    add_rollups(times, selection, rollups);
    struct timeline *timeline = timeline_open(trace, KIND(STEP), selection);
    for (const struct event *event; (event = timeline_next(timeline));) {
        // This happens where the oldest segment's listing is damaged, and a later one serves.
        if (event->record.step.start_ns < rollups->until_ns)
            continue;
        struct step_row row = row_of(trace, event, by_rule);
        add_step(times, &row, trace->rank);
        if (!visitor)
            continue;
        row.cost = step_cost(&costs, row.group == STEPS_TRACED, row.start_ns,
                             capped_sum(row.start_ns, row.duration_ns.value));
        *LIST_ADD(page.rows) = row;
        if (page.rows.count == PAGE_STEPS)
            turn_page(&page, trace, visitor);
    }
    if (visitor)
        turn_page(&page, trace, visitor);
    timeline_close(timeline);
    step_costs_free(&costs);
    free(page.rows.items);
    free(page.counted.items);
}

static void merge_group(struct step_group_times *group, const struct step_group_times *other) {
    if (!group->durations_ns.count || other->durations_ns.most > group->durations_ns.most) {
        group->slowest_step = other->slowest_step;
        group->slowest_rank = other->slowest_rank;
    }
    distribution_merge(&group->durations_ns, &other->durations_ns);
    capped_add(&group->launches, other->launches);
    capped_add(&group->sync_ns, other->sync_ns);
}

void steps_merge(struct step_times *into, const struct step_times *from) {
    into->count += from->count;
    into->absurd += from->absurd;
    into->slow += from->slow;
    into->rolled_up += from->rolled_up;
    into->undivided += from->undivided;
    into->bad_rollups += from->bad_rollups;
    into->peak_bytes = maybe_greater(into->peak_bytes, from->peak_bytes);
    add_peaks(into, from->peak_allocated_bytes, from->peak_reserved_bytes);
    for (size_t i = 0; i < SOURCE_LIMIT; i++)
        into->sources[i] += from->sources[i];
    for (size_t i = 0; i < STEP_GROUPS; i++) {
        merge_group(&into->groups[i], &from->groups[i]);
        phase_times_merge(&into->phases[i], &from->phases[i]);
        for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
            merge_group(&into->stages[stage][i], &from->stages[stage][i]);
    }
}

void steps_free(struct step_times *times) {
    for (size_t i = 0; i < STEP_GROUPS; i++) {
        distribution_free(&times->groups[i].durations_ns);
        phase_times_free(&times->phases[i]);
        for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
            distribution_free(&times->stages[stage][i].durations_ns);
    }
}

bool steps_have_stages(const struct step_times *times) {
    for (size_t i = 0; i < STEP_GROUPS; i++)
        if (times->stages[STAGE_NONE][i].durations_ns.count != times->groups[i].durations_ns.count)
            return true;
    return false;
}

enum step_source steps_source(const struct step_times *times) {
    enum step_source most = SOURCE_NONE;
    for (enum step_source source = SOURCE_NONE; source < SOURCE_LIMIT; source++)
        if (times->sources[source] > times->sources[most])
            most = source;
    return most;
}

uint64_t steps_finished(struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct cursor cursor;
    uint64_t finished = 0;
    cursor_open(&cursor, trace, KIND(STEP) | KIND(ROLLUP), &everything);
    while (cursor_next(&cursor)) {
        const struct batch *batch = &cursor.batch;
        const uint64_t *numbers = batch->kind == RECORD_STEP
                                      ? batch->columns[COLUMN_step_number]
                                      : batch->columns[COLUMN_rollup_last_step];
        for (size_t row = 0; row < batch->rows; row++)
            finished = greater(finished, capped_sum(numbers[row], 1));
    }
    cursor_close(&cursor);
    return finished;
}
