#include "trace/model/rollups.h"

#include "trace/model/cursor.h"

// No job has so many steps, and sums of counts below it can't overflow.
#define COUNT_LIMIT (UINT64_C(1) << 40)
enum { EDGES_TRIED = 2 * SPANS_LIMIT };

static bool decode_sources(const struct record_rollup *rollup, uint64_t sources[SOURCE_LIMIT]) {
    uint64_t all[UINT8_MAX + 1];
    if (!tally_decode(rollup->sources.data, rollup->sources.size, rollup->count, all,
                      COUNT_OF(all)))
        return false;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (i < SOURCE_LIMIT)
            sources[i] = all[i];
        else
            sources[SOURCE_NONE] += all[i];
    }
    return true;
}

bool rollup_tallies(const struct record_rollup *rollup, struct rollup_tallies *tallies) {
    return decode_sources(rollup, tallies->sources) &&
           tally_decode(rollup->histogram.data, rollup->histogram.size, rollup->count,
                        tallies->bins, TALLY_BINS);
}

static void add_outlier(struct rollups *rollups, const struct record_rollup *rollup) {
    uint64_t sources[SOURCE_LIMIT];
    if (rollup->count != 1 || rollup->usual_ns > rollup->total_ns ||
        !decode_sources(rollup, sources))
        return;
    uint8_t source = SOURCE_NONE;
    while (source + 1 < SOURCE_LIMIT && !sources[source])
        source++;
    *LIST_ADD(rollups->outliers) = (struct outlier){
        .number = rollup->first_step,
        .start_ns = rollup->start_ns,
        .duration_ns = rollup->total_ns,
        .launches = rollup->launches,
        .sync_ns = rollup->sync_ns,
        .peak_bytes = rollup->peak_bytes,
        .usual_ns = rollup->usual_ns,
        .flags = rollup->flags | (rollup->slow ? STEP_SLOW : 0),
        .stage = rollup->stage,
        .source = source,
    };
}

static void add_bucket(struct rollups *rollups, struct record_rollup rollup) {
    if (rollups->until_ns && rollup.until_ns > rollups->until_ns)
        return;
    if (rollup.until_ns != rollups->until_ns)
        rollups->buckets.count = rollups->unsound = 0;
    rollups->until_ns = rollup.until_ns;
    struct rollup_tallies tallies;
    if (!rollup.count || rollup.count > COUNT_LIMIT || rollup.first_step > rollup.last_step ||
        !rollup_tallies(&rollup, &tallies)) {
        rollups->unsound++;
        return;
    }
    rollup.sources = dictionary_keep(&rollups->texts, rollup.sources);
    rollup.histogram = dictionary_keep(&rollups->texts, rollup.histogram);
    *LIST_ADD(rollups->buckets) = rollup;
}

// Segments with no step between them begin with listings of the same steps, perhaps merged further.
static void add_listing(struct rollups *rollups, const struct batch *batch) {
    uint64_t known_until_ns = rollups->until_ns;
    for (size_t row = 0; row < batch->rows; row++) {
        struct record_rollup rollup;
        batch_record(batch, row, &rollup);
        rollup.stage = (uint8_t)lesser(rollup.stage, STAGE_UNKNOWN);
        if (rollup.usual_ns)
            add_outlier(rollups, &rollup);
        else if (rollup.until_ns && rollup.until_ns != known_until_ns)
            add_bucket(rollups, rollup);
    }
}

static int by_first_step(const void *left, const void *right) {
    const struct record_rollup *a = left, *b = right;
    return order_of(a->first_step, b->first_step);
}

void rollups_read(struct rollups *rollups, struct trace *trace) {
    *rollups = (struct rollups){0};
    if (!trace->health.dropped_segments)
        return;
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(ROLLUP), &everything);
    while (cursor_next(&cursor))
        add_listing(rollups, &cursor.batch);
    cursor_close(&cursor);
    LIST_SORT(rollups->buckets, by_first_step);
}

void rollups_free(struct rollups *rollups) {
    free(rollups->buckets.items);
    free(rollups->outliers.items);
    dictionary_free(&rollups->texts);
}

static enum share share_of_spans(const struct spans *spans, uint64_t first, uint64_t last) {
    if (!spans->count)
        return SHARE_ALL;
    if (spans_next_inside(spans, first) > last)
        return SHARE_NONE;
    for (unsigned turn = 0; turn < EDGES_TRIED && spans_contain(spans, first); turn++) {
        first = spans_next_edge(spans, first);
        if (first > last)
            return SHARE_ALL;
    }
    return SHARE_SOME;
}

static enum share share_of_time(const struct selection *selection, struct pair starts_ns) {
    const struct filter *filter = selection->filter;
    struct maybe origin_ns = selection->trace->catalog.start_ns;
    if (filter->time.count && !origin_ns.known)
        return SHARE_NONE;
    return share_of_spans(&filter->time, floored_difference(starts_ns.key, origin_ns.value),
                          floored_difference(starts_ns.value, origin_ns.value));
}

static enum share share_of_windows(const struct selection *selection, struct pair starts_ns) {
    const pair_list *stretches = selection_stretches(selection);
    uint64_t to_ns = capped_sum(starts_ns.value, 1);
    if (!selection->filter->window || times_cover(stretches, starts_ns.key, to_ns))
        return SHARE_ALL;
    return times_meet(stretches, starts_ns.key, to_ns) ? SHARE_SOME : SHARE_NONE;
}

// The pairs hold the first and the last of some steps' numbers and of their starts.
static enum share share_of(const struct selection *selection, unsigned stage, struct pair numbers,
                           struct pair starts_ns) {
    const struct filter *filter = selection->filter;
    if (!filter)
        return SHARE_ALL;
    if (filter->by_stage && filter->stage != stage)
        return SHARE_NONE;
    return lesser(
        share_of_spans(&filter->steps, numbers.key, numbers.value),
        lesser(share_of_time(selection, starts_ns), share_of_windows(selection, starts_ns)));
}

enum share rollup_share(const struct selection *selection, const struct record_rollup *rollup) {
    uint64_t last_ns =
        capped_sum(rollup->start_ns, floored_difference(rollup->duration_ns, rollup->min_ns));
    return share_of(selection, rollup->stage, (struct pair){rollup->first_step, rollup->last_step},
                    (struct pair){rollup->start_ns, last_ns});
}

bool outlier_is_selected(const struct selection *selection, const struct outlier *outlier) {
    return share_of(selection, outlier->stage, (struct pair){outlier->number, outlier->number},
                    (struct pair){outlier->start_ns, outlier->start_ns}) == SHARE_ALL;
}
