// How far the job has got, and how fast it is going. Under the plans' lock.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_PACE_H
#define GPUSHIM_COLLECTOR_WINDOWS_PACE_H

#include "trace/common/step_event.h"
#include "trace/format/schema.h"

enum { PACE_STEPS = 31 };

struct recent_lengths {
    uint64_t count;
    uint64_t lengths_ns[PACE_STEPS];
};

// All zero is a job with no step yet.
struct pace {
    uint64_t next; // the number of the first step that has not been told
    struct record_step last;
    struct recent_lengths all;
    struct recent_lengths undisturbed[STAGE_LIMIT]; // with no cost of tracing in them
};

void pace_add(struct pace *pace, const struct record_step *step);

static inline uint64_t pace_last_end_ns(const struct pace *pace) {
    return pace->last.start_ns + pace->last.duration_ns;
}

// 0 for none.
uint64_t pace_median_ns(const struct recent_lengths *lengths);

// The least time from the last step told to a later one, or 0 if it is too soon to tell.
uint64_t pace_least_wait_ns(const struct pace *pace, uint64_t number);

// How long a job may go without a step and still be thought to be at its usual work.
uint64_t pace_patience_ns(const struct pace *pace);

// Whether a step took this many percent of the median of those like it, or more.
bool pace_is_slow(const struct pace *pace, const struct record_step *step, uint64_t percent);

#endif
