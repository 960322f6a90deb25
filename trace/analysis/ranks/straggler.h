// Which ranks the others wait for, and why. docs/ranks.md has the rules. One thread a verdict.
#ifndef GPUSHIM_ANALYSIS_RANKS_STRAGGLER_H
#define GPUSHIM_ANALYSIS_RANKS_STRAGGLER_H

#include "trace/analysis/ranks/rank_profile.h"

enum lag_cause { LAG_UNKNOWN, LAG_KERNELS, LAG_THROTTLED, LAG_HOST, LAG_DATA, LAG_CAUSES };

enum lag_evidence { LAG_UNJUDGED, LAG_BY_STEPS, LAG_BY_COLLECTIVES };

// One process against its peers: those that do the same work.
struct lag {
    enum lag_evidence evidence; // what showed it to be a straggler, or else the best that it has
    double least_share;         // of its time, by which it had to be late to show
    bool straggler;
    bool throttled; // its GPU's clock is well below its peers', and not for being idle
    struct maybe usual_clock_mhz;

    // A straggler's.
    enum lag_cause cause;
    uint64_t peers;
    double share;         // of its time, by which it is late
    struct maybe late_ns; // in a step
    const char *part;     // of a step that shows the cause, or NULL
    uint64_t part_ns, usual_part_ns;
};

// A new array, with one for each profile.
struct lag *straggler_judge(const struct rank_profile *profiles, size_t count);

// The key is as in "slower_kernels".
struct meaning straggler_cause(enum lag_cause cause);

#endif
