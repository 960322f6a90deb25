// How the durations of like steps change over a run: a few periods, each of the steps whose numbers
// agree but for their low bits. Roll-ups are cut in the same way, so each falls in one period.
// Zeroed, it is empty. One thread a drift.
#ifndef GPUSHIM_ANALYSIS_DRIFT_H
#define GPUSHIM_ANALYSIS_DRIFT_H

#include "trace/analysis/distribution.h"

enum { DRIFT_PERIODS = 8 };

struct period {
    uint64_t first_step, last_step;
    struct distribution durations_ns;
};

struct drift {
    unsigned low_bits;
    size_t count;
    struct period periods[DRIFT_PERIODS]; // in order
};

// Where the durations of these steps are to be added. It lasts until the next call.
struct distribution *drift_period(struct drift *drift, uint64_t first_step, uint64_t last_step);
void drift_merge(struct drift *into, const struct drift *from);
void drift_free(struct drift *drift);

#endif
