// Steps that took at least twice as long as those just before them, and the worst of those. The
// job and the command judge alike. Zeroed, each struct is empty; each belongs to one thread.
#ifndef GPUSHIM_COMMON_OUTLIERS_H
#define GPUSHIM_COMMON_OUTLIERS_H

#include <stddef.h>
#include <stdint.h>

enum { PACE_STEPS = 15, PACE_LEAST_STEPS = 5, OUTLIERS_LIMIT = 64 };

// The latest durations of steps that are alike in stage and in tracing.
struct pace {
    uint64_t durations_ns[PACE_STEPS];
    unsigned count, next;
};

// Adds a step. If it is an outlier, returns the median of those before it; else 0.
uint64_t pace_judge(struct pace *pace, uint64_t duration_ns);

struct outlier {
    uint64_t number, start_ns, duration_ns, launches, sync_ns, peak_bytes;
    uint64_t usual_ns;
    uint64_t owner; // tells apart the steps of several processes
    uint8_t flags, stage, source;
};

// By the time that they lost, most first.
struct outliers {
    size_t count;
    struct outlier items[OUTLIERS_LIMIT];
};

// Keeps the worst `limit`, from 1 to OUTLIERS_LIMIT. A step that is there already stays as it is.
void outliers_offer(struct outliers *outliers, size_t limit, const struct outlier *outlier);

#endif
