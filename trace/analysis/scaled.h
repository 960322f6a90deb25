// What the steps that were only watched add to a measured sum of GPU work. It is linear in the
// traced work, so it can be summed in any order, over groups and over ranks. Pure functions.
#ifndef GPUSHIM_ANALYSIS_SCALED_H
#define GPUSHIM_ANALYSIS_SCALED_H

#include "trace/analysis/kernels.h"

enum { CONTRASTS = 16 };

// Zeroed, it adds nothing. As a weight, it is what one record of 1 ns adds.
struct scaled {
    double count, total_ns;
    double loose_ns; // the part of total_ns whose error no spread shows
    // Differences between windows that a steady trend would make 0, in such units that their root
    // sum of squares is the 95% margin. Ranks share them, so that common noise does not cancel.
    double contrasts[CONTRASTS];
};

void scaled_add_record(struct scaled *into, const struct scaled *weight, uint64_t duration_ns);
void scaled_merge(struct scaled *into, const struct scaled *from);

struct whole_run {
    bool estimated; // else it is just what was measured
    uint64_t count;
    struct maybe total_ns, low_ns, high_ns;
    struct maybe margin_ns; // from the total to the interval's upper end
};

// `added` may be NULL.
struct whole_run scaled_whole_run(const struct kernel_row *measured, const struct scaled *added);

#endif
