#include "trace/analysis/scaled.h"

#include <math.h>

// Up to this share of a total, what is loose widens the interval by all of itself.
#define LOOSE_LIMIT 0.05

void scaled_add_record(struct scaled *into, const struct scaled *weight, uint64_t duration_ns) {
    double time_ns = (double)duration_ns;
    into->count += weight->count;
    into->total_ns += weight->total_ns * time_ns;
    into->loose_ns += weight->loose_ns * time_ns;
    for (size_t i = 0; i < CONTRASTS; i++)
        into->contrasts[i] += weight->contrasts[i] * time_ns;
}

void scaled_merge(struct scaled *into, const struct scaled *from) {
    if (from)
        scaled_add_record(into, from, 1);
}

// A falling trend can predict less than nothing, but what was measured did run.
static uint64_t raised(uint64_t measured, double added) {
    return added >= 0x1p63 ? UINT64_MAX : capped_sum(measured, (uint64_t)round(fmax(added, 0)));
}

struct whole_run scaled_whole_run(const struct kernel_row *measured, const struct scaled *added) {
    static const struct scaled nothing;
    added = added ? added : &nothing;
    double margin_ns = 0, added_ns = fmax(added->total_ns, 0);
    for (size_t i = 0; i < CONTRASTS; i++)
        margin_ns = hypot(margin_ns, added->contrasts[i]);
    margin_ns += added->loose_ns;
    uint64_t total_ns = raised(measured->total_ns, added_ns);
    uint64_t high_ns = raised(measured->total_ns, added_ns + margin_ns);
    bool bounded = measured->timed && added->loose_ns <= LOOSE_LIMIT * (double)total_ns;
    return (struct whole_run){
        .estimated = added->count != 0 || margin_ns > 0,
        .count = raised(measured->count, added->count),
        .total_ns = known_if(measured->timed, total_ns),
        .low_ns = known_if(bounded, raised(measured->total_ns, added_ns - margin_ns)),
        .high_ns = known_if(bounded, high_ns),
        .margin_ns = known_if(bounded, high_ns - total_ns)};
}
