// How far a host's wall clock is ahead of the run's one clock. Zeroed, they agree. Any thread.
#ifndef GPUSHIM_MODEL_SKEW_H
#define GPUSHIM_MODEL_SKEW_H

#include "trace/model/number.h"

// The drift was measured from `from_ns` to `to_ns` on the host's clock, and is not carried beyond.
struct skew {
    uint64_t from_ns, to_ns;
    double offset_ns; // at `from_ns`
    double drift;     // nanoseconds gained in a nanosecond
};

static inline double skew_at(const struct skew *skew, uint64_t wall_ns) {
    uint64_t since_ns = floored_difference(lesser(wall_ns, skew->to_ns), skew->from_ns);
    return skew->offset_ns + skew->drift * (double)since_ns;
}

// The size of a number, to the nearest whole one that fits.
static inline uint64_t magnitude_of(double number) {
    double size = (number < 0 ? -number : number) + 0.5;
    return size < 0x1p63 ? (uint64_t)size : INT64_MAX;
}

static inline uint64_t skew_removed(const struct skew *skew, uint64_t wall_ns) {
    double ahead_ns = skew_at(skew, wall_ns);
    return ahead_ns < 0 ? capped_sum(wall_ns, magnitude_of(ahead_ns))
                        : floored_difference(wall_ns, magnitude_of(ahead_ns));
}

#endif
