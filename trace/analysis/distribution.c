#include "trace/analysis/distribution.h"

#include <string.h>

// A bucket is a value's top 8 bits and their position.
enum { EXACT_LIMIT = 1 << 20, KEPT_BITS = 8, SPARE_BUCKETS = 32 };

static size_t bucket_of(uint64_t value) {
    unsigned bits = value ? 64 - (unsigned)__builtin_clzll(value) : 0;
    size_t shift = floored_difference(bits, KEPT_BITS);
    return shift << KEPT_BITS | value >> shift;
}

static uint64_t middle_of(size_t bucket) {
    size_t shift = bucket >> KEPT_BITS;
    return ((bucket & ((1U << KEPT_BITS) - 1)) << shift) + (UINT64_C(1) << shift) / 2;
}

// Only the stretch of buckets that is in use is kept, since there may be very many distributions.
static uint64_t *count_in(struct distribution *distribution, size_t bucket) {
    size_t first = distribution->first_bucket, count = distribution->bucket_count;
    if (bucket - first >= count) {
        size_t from = floored_difference(bucket, SPARE_BUCKETS), to = bucket + SPARE_BUCKETS;
        if (count) {
            from = bucket < first ? from : first;
            to = bucket < first ? first + count : to;
        }
        uint64_t *wider = heap_zeroed(to - from, sizeof *wider);
        if (distribution->buckets)
            memcpy(wider + (first - from), distribution->buckets, count * sizeof *wider);
        free(distribution->buckets);
        distribution->buckets = wider;
        distribution->first_bucket = from;
        distribution->bucket_count = to - from;
    }
    return &distribution->buckets[bucket - distribution->first_bucket];
}

void distribution_keep_estimates(struct distribution *distribution) {
    if (distribution->buckets)
        return;
    count_in(distribution, bucket_of(distribution->least));
    for (size_t i = 0; i < distribution->values.count; i++)
        ++*count_in(distribution, bucket_of(distribution->values.items[i]));
    free(distribution->values.items);
    memset(&distribution->values, 0, sizeof distribution->values);
}

static void keep(struct distribution *distribution, uint64_t value) {
    if (distribution->values.count == EXACT_LIMIT)
        distribution_keep_estimates(distribution);
    if (distribution->buckets)
        ++*count_in(distribution, bucket_of(value));
    else
        *LIST_ADD(distribution->values) = value;
}

static void add_totals(struct distribution *into, const struct distribution *from) {
    into->least = into->count ? lesser(into->least, from->least) : from->least;
    into->most = greater(into->most, from->most);
    capped_add(&into->total, from->total);
    into->count += from->count;
}

void distribution_add(struct distribution *distribution, uint64_t value) {
    add_totals(distribution,
               &(struct distribution){.count = 1, .total = value, .least = value, .most = value});
    keep(distribution, value);
}

void distribution_add_rollup(struct distribution *distribution,
                             const struct record_rollup *bucket) {
    struct rollup_tallies tallies;
    if (!rollup_tallies(bucket, &tallies))
        return;
    add_totals(distribution, &(struct distribution){.count = bucket->count,
                                                    .total = bucket->total_ns,
                                                    .least = bucket->min_ns,
                                                    .most = bucket->max_ns});
    distribution_keep_estimates(distribution);
    for (size_t bin = 0; bin < TALLY_BINS; bin++)
        if (tallies.bins[bin])
            *count_in(distribution, bucket_of(tally_bin_middle(bin))) += tallies.bins[bin];
}

void distribution_merge(struct distribution *into, const struct distribution *from) {
    if (!from->count)
        return;
    add_totals(into, from);
    for (size_t i = 0; i < from->values.count; i++)
        keep(into, from->values.items[i]);
    if (!from->buckets)
        return;
    distribution_keep_estimates(into);
    for (size_t i = 0; i < from->bucket_count; i++)
        *count_in(into, from->first_bucket + i) += from->buckets[i];
}

static int by_value(const void *left, const void *right) {
    return order_of(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t distribution_at(const struct distribution *distribution, uint64_t position) {
    if (!distribution->buckets)
        return distribution->values.items[position - 1];
    size_t bucket = 0;
    for (uint64_t seen = distribution->buckets[0]; seen < position;)
        seen += distribution->buckets[++bucket];
    uint64_t middle = middle_of(distribution->first_bucket + bucket);
    return greater(distribution->least, lesser(distribution->most, middle));
}

static struct maybe percentile(const struct distribution *distribution, unsigned percent) {
    return known(distribution_at(distribution, (distribution->count * percent + 99) / 100));
}

struct maybe mean_of(uint64_t total, uint64_t count) {
    return count ? known(total / count + (total % count >= (count + 1) / 2)) : (struct maybe){0};
}

struct maybe ratio_of(uint64_t part, uint64_t whole, uint64_t scale) {
    long double ratio = whole ? (long double)part * scale / whole + 0.5L : 0;
    return whole && ratio < 0x1p63L ? known((uint64_t)ratio) : (struct maybe){0};
}

struct spread distribution_spread(struct distribution *distribution) {
    if (!distribution->count)
        return (struct spread){0};
    LIST_SORT(distribution->values, by_value);
    return (struct spread){.count = distribution->count,
                           .total = known(distribution->total),
                           .mean = mean_of(distribution->total, distribution->count),
                           .least = known(distribution->least),
                           .median = percentile(distribution, 50),
                           .p90 = percentile(distribution, 90),
                           .p99 = percentile(distribution, 99),
                           .most = known(distribution->most),
                           .estimated = distribution->buckets != NULL};
}

void distribution_free(struct distribution *distribution) {
    free(distribution->values.items);
    free(distribution->buckets);
}
