#include "collector/output/history.h"

#include "trace/common/outliers.h"
#include "trace/common/step_event.h"
#include "trace/common/tally.h"

enum {
    BUCKETS_LIMIT = 128,
    TRACINGS = 3, // untraced, STEP_TRACED and STEP_SLOWED
    SHARE_OF_TRACE = 16,
    ROW_BYTES = 48, // about what a record takes, without its tallies
    OUTLIERS_LEAST = 16,
    TRACE_BYTES_PER_OUTLIER = 4096,
};

// `totals` lacks its tallies. A bucket is free while its count is 0.
struct bucket {
    struct record_rollup totals;
    uint64_t sources[SOURCE_LIMIT], bins[TALLY_BINS];
};

// Of this, only the pages that hold a count are ever written, and so take memory.
static struct bucket buckets[BUCKETS_LIMIT];
static unsigned shift; // a bucket's steps agree in their numbers, but for so many low bits

static struct series {
    struct bucket *latest;
    struct pace pace;
} series[STAGE_LIMIT][TRACINGS];

static struct outliers outliers[STAGE_LIMIT];
static size_t outliers_kept;
static uint64_t budget_bytes, until_ns;

static char histogram_bytes[TALLY_BINS * TALLY_ENTRY_BYTES];
static char sources_bytes[SOURCE_LIMIT * TALLY_ENTRY_BYTES];

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t greater(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

void history_start(uint64_t max_size_bytes) {
    budget_bytes = max_size_bytes / SHARE_OF_TRACE;
    outliers_kept =
        lesser(OUTLIERS_LIMIT, greater(OUTLIERS_LEAST, max_size_bytes / TRACE_BYTES_PER_OUTLIER));
}

static struct record_rollup rollup_of(const struct record_step *step) {
    return (struct record_rollup){
        .start_ns = step->start_ns,
        .duration_ns = step->duration_ns,
        .first_step = step->number,
        .last_step = step->number,
        .count = 1,
        .total_ns = step->duration_ns,
        .min_ns = step->duration_ns,
        .max_ns = step->duration_ns,
        .slowest_step = step->number,
        .launches = step->launches,
        .sync_ns = step->sync_ns,
        .peak_bytes = step->peak_bytes,
        .peak_allocated_bytes = step->peak_allocated_bytes,
        .peak_reserved_bytes = step->peak_reserved_bytes,
        .slow = (step->flags & STEP_SLOW) != 0,
        .flags = step->flags & STEP_TRACED ? STEP_TRACED : step->flags & STEP_SLOWED,
        .stage = (uint8_t)lesser(step->stage, STAGE_UNKNOWN),
    };
}

static inline void add_totals(struct record_rollup *into, const struct record_rollup *from) {
    if (!into->count) {
        *into = *from;
        return;
    }
    uint64_t end_ns =
        greater(into->start_ns + into->duration_ns, from->start_ns + from->duration_ns);
    into->start_ns = lesser(into->start_ns, from->start_ns);
    into->duration_ns = end_ns - into->start_ns;
    into->first_step = lesser(into->first_step, from->first_step);
    into->last_step = greater(into->last_step, from->last_step);
    if (from->max_ns > into->max_ns) {
        into->max_ns = from->max_ns;
        into->slowest_step = from->slowest_step;
    }
    into->min_ns = lesser(into->min_ns, from->min_ns);
    into->peak_bytes = greater(into->peak_bytes, from->peak_bytes);
    // The peak of only some of the steps might be too low.
    bool sized = into->peak_reserved_bytes && from->peak_reserved_bytes;
    into->peak_allocated_bytes =
        sized ? greater(into->peak_allocated_bytes, from->peak_allocated_bytes) : 0;
    into->peak_reserved_bytes =
        sized ? greater(into->peak_reserved_bytes, from->peak_reserved_bytes) : 0;
    into->count += from->count;
    into->total_ns += from->total_ns;
    into->launches += from->launches;
    into->sync_ns += from->sync_ns;
    into->slow += from->slow;
}

static bool belong_together(const struct record_rollup *a, const struct record_rollup *b) {
    return a->count && b->count && a->stage == b->stage && a->flags == b->flags &&
           a->first_step >> shift == b->first_step >> shift;
}

static void move_counts(uint64_t *into, uint64_t *from, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (from[i]) {
            into[i] += from[i];
            from[i] = 0;
        }
    }
}

static void absorb(struct bucket *into, struct bucket *from) {
    add_totals(&into->totals, &from->totals);
    move_counts(into->sources, from->sources, SOURCE_LIMIT);
    move_counts(into->bins, from->bins, TALLY_BINS);
    from->totals.count = 0;
}

// Doubles the steps that a bucket may hold. False once one holds the whole run.
static bool coarsen(void) {
    bool possible = false;
    for (size_t i = 0; i < BUCKETS_LIMIT; i++)
        possible |= buckets[i].totals.count && buckets[i].totals.last_step >> shift;
    if (!possible || shift == 63)
        return false;
    shift++;
    for (size_t i = 0; i < BUCKETS_LIMIT; i++)
        for (size_t other = i + 1; other < BUCKETS_LIMIT; other++)
            if (belong_together(&buckets[i].totals, &buckets[other].totals))
                absorb(&buckets[i], &buckets[other]);
    return true;
}

// Coarsening always makes room in the end, since there are far fewer series than buckets.
static struct bucket *bucket_for(const struct record_rollup *step) {
    for (;; coarsen()) {
        struct bucket *vacant = NULL;
        for (struct bucket *bucket = buckets; bucket < buckets + BUCKETS_LIMIT; bucket++) {
            if (belong_together(&bucket->totals, step))
                return bucket;
            if (!vacant && !bucket->totals.count)
                vacant = bucket;
        }
        if (vacant)
            return vacant;
    }
}

static void keep_outlier(struct outliers *list, const struct record_step *step, uint64_t usual_ns) {
    struct outlier outlier = {.number = step->number,
                              .start_ns = step->start_ns,
                              .duration_ns = step->duration_ns,
                              .launches = step->launches,
                              .sync_ns = step->sync_ns,
                              .peak_bytes = step->peak_bytes,
                              .usual_ns = usual_ns,
                              .flags = step->flags,
                              .stage = step->stage,
                              .source = step->source};
    outliers_offer(list, outliers_kept, &outlier);
}

static size_t source_index(uint8_t source) {
    return source < SOURCE_LIMIT ? source : SOURCE_NONE;
}

void history_add_step(const struct record_step *step) {
    struct record_rollup one = rollup_of(step);
    struct series *alike = &series[one.stage][one.flags];
    if (!alike->latest || !belong_together(&alike->latest->totals, &one))
        alike->latest = bucket_for(&one);
    add_totals(&alike->latest->totals, &one);
    alike->latest->sources[source_index(step->source)]++;
    alike->latest->bins[tally_bin(step->duration_ns)]++;
    until_ns = step->start_ns + 1;
    uint64_t usual_ns = pace_judge(&alike->pace, step->duration_ns);
    if (usual_ns)
        keep_outlier(&outliers[one.stage], step, usual_ns);
}

static struct text sources_text(const uint64_t sources[SOURCE_LIMIT]) {
    return (struct text){sources_bytes,
                         (uint32_t)tally_encode(sources, SOURCE_LIMIT, sources_bytes)};
}

// Its texts last until the next record is made.
static struct record_rollup bucket_record(const struct bucket *bucket) {
    struct record_rollup record = bucket->totals;
    record.until_ns = until_ns;
    record.sources = sources_text(bucket->sources);
    record.histogram.data = histogram_bytes;
    record.histogram.size = (uint32_t)tally_encode(bucket->bins, TALLY_BINS, histogram_bytes);
    return record;
}

static struct record_rollup outlier_record(const struct outlier *outlier) {
    struct record_rollup record = rollup_of(&(struct record_step){
        .start_ns = outlier->start_ns,
        .duration_ns = outlier->duration_ns,
        .number = outlier->number,
        .launches = outlier->launches,
        .sync_ns = outlier->sync_ns,
        .peak_bytes = outlier->peak_bytes,
        .flags = outlier->flags,
        .stage = outlier->stage,
    });
    uint64_t sources[SOURCE_LIMIT] = {0};
    sources[source_index(outlier->source)] = 1;
    record.sources = sources_text(sources);
    record.usual_ns = outlier->usual_ns;
    record.until_ns = until_ns;
    return record;
}

static uint64_t listing_bytes(void) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < BUCKETS_LIMIT; i++)
        if (buckets[i].totals.count)
            bytes += ROW_BYTES + bucket_record(&buckets[i]).histogram.size;
    return bytes;
}

static bool list(struct chunk_builder *builder, struct record_rollup record) {
    return chunk_builder_add(builder, RECORD_ROLLUP, &record);
}

// A listing that lacked a bucket would pass for whole, and give totals that are low.
void history_list(struct chunk_builder *builder) {
    while (listing_bytes() > budget_bytes && coarsen())
        continue;
    bool whole = true;
    for (size_t i = 0; i < BUCKETS_LIMIT; i++)
        if (buckets[i].totals.count)
            whole &= list(builder, bucket_record(&buckets[i]));
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        for (size_t i = 0; i < outliers[stage].count; i++)
            whole &= list(builder, outlier_record(&outliers[stage].items[i]));
    if (!whole)
        chunk_builder_clear(builder);
}
