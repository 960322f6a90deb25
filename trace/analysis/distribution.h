// Percentiles in bounded memory: exact up to a million values, and within 0.4% beyond; with
// roll-ups, within 2%. Zeroed, it is empty. Each distribution belongs to one thread.
#ifndef GPUSHIM_ANALYSIS_DISTRIBUTION_H
#define GPUSHIM_ANALYSIS_DISTRIBUTION_H

#include "trace/model/rollups.h"

struct distribution {
    uint64_t count, total, least, most;
    LIST(uint64_t) values;
    uint64_t *buckets; // in place of `values`, once those are too many
    size_t first_bucket, bucket_count;
};

// A percentile is the least value that so many percent of the values do not exceed.
struct spread {
    uint64_t count;
    struct maybe total, mean, least, median, p90, p99, most;
    bool estimated; // the percentiles
};

void distribution_add(struct distribution *distribution, uint64_t value);
void distribution_add_rollup(struct distribution *distribution, const struct record_rollup *bucket);
void distribution_merge(struct distribution *into, const struct distribution *from);

// Gives up the values themselves now, for a user that holds many distributions.
void distribution_keep_estimates(struct distribution *distribution);
struct spread distribution_spread(struct distribution *distribution);

// The value at a position from 1 to the count, once distribution_spread has put them in order.
uint64_t distribution_at(const struct distribution *distribution, uint64_t position);
void distribution_free(struct distribution *distribution);

// To the nearest; unknown for no values.
struct maybe mean_of(uint64_t total, uint64_t count);

// `part` over `whole`, times `scale`, to the nearest; unknown for a whole of 0.
struct maybe ratio_of(uint64_t part, uint64_t whole, uint64_t scale);

#endif
