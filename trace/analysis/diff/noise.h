// Tells a change from noise. Steps that follow each other are alike, and their times are skewed, so
// a run is cut into a few batches of consecutive steps, and only the spread between batches counts.
// docs/diff.md has the method and its error rates. Pure functions; any thread.
#ifndef GPUSHIM_ANALYSIS_DIFF_NOISE_H
#define GPUSHIM_ANALYSIS_DIFF_NOISE_H

#include "trace/analysis/distribution.h"

enum { BATCHES = 10 };

// The batch of the one at `position`, from 0, among `count`.
unsigned batch_at(uint64_t position, uint64_t count);

enum statistic { STATISTIC_MEAN, STATISTIC_MEDIAN, STATISTIC_PEAK };

// One figure of one process or of many. Ranks that work together have the same noise, so they are
// pooled batch by batch, and many show no more than one unless their noise does differ. Zeroed, it
// is empty.
struct batched {
    double amounts[BATCHES], weights[BATCHES];
    double medians, median_errors; // summed over the processes
    double slack;                  // likewise: what untimed records may add to the figure
    unsigned processes, least_batches;
};

// For a mean or a peak.
void batched_add(struct batched *series, enum statistic statistic, unsigned batch, double amount);

// It sorts the distributions.
struct batched batched_of_medians(struct distribution batches[BATCHES]);

// `from` is of one process, and counts as much as any other.
void batched_pool(struct batched *into, const struct batched *from, enum statistic statistic);

// Zeroed, it is unknown.
struct estimate {
    bool known;
    double value, variance, slack;
    unsigned freedom; // degrees of it; 0 if nothing shows the spread
};

// Of a series that has been pooled.
struct estimate estimate_of(const struct batched *series, enum statistic statistic);

// Student's t by degrees of freedom, for intervals that miss with the given chance.
struct confidence {
    double t[2 * BATCHES];
};

struct confidence confidence_of(double chance);

enum verdict {
    VERDICT_UNKNOWN, // a side lacks the figure
    VERDICT_UNFAIR,  // it was not measured alike
    VERDICT_TOO_FEW,
    VERDICT_SAME, // within noise
    VERDICT_MORE,
    VERDICT_LESS,
    VERDICT_LIMIT
};

struct change {
    struct estimate a, b;
    bool bounded;
    double low, high; // of B less A
    enum verdict verdict;
};

enum unit { UNIT_TIME, UNIT_COUNT, UNIT_SIZE };

// Times wander with clocks and temperature, so their interval must clear this share of A.
#define TIME_MARGIN 0.01

// Without a level it has the figures, but no interval and no verdict.
struct change change_of(struct estimate a, struct estimate b, enum unit unit,
                        const struct confidence *level);

static inline bool change_is_real(const struct change *change) {
    return change->verdict == VERDICT_MORE || change->verdict == VERDICT_LESS;
}

static inline double change_size(const struct change *change) {
    return change->b.value - change->a.value;
}

#endif
