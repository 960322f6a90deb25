#include "trace/common/outliers.h"

#include <stdbool.h>

// Whether the median is at most `limit_ns`. An ordinary step is known for one halfway through.
static bool median_is_within(const struct pace *pace, uint64_t limit_ns) {
    unsigned above = 0;
    for (unsigned i = 0; i < pace->count; i++) {
        above += pace->durations_ns[i] > limit_ns;
        if (above >= pace->count - pace->count / 2)
            return false;
    }
    return true;
}

static uint64_t median_ns(const struct pace *pace) {
    uint64_t sorted[PACE_STEPS] = {0};
    for (unsigned i = 0; i < pace->count; i++) {
        unsigned at = i;
        for (; at && sorted[at - 1] > pace->durations_ns[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = pace->durations_ns[i];
    }
    return sorted[pace->count / 2];
}

uint64_t pace_judge(struct pace *pace, uint64_t duration_ns) {
    bool stands_out = pace->count >= PACE_LEAST_STEPS && median_is_within(pace, duration_ns / 2);
    uint64_t usual_ns = stands_out ? median_ns(pace) : 0;
    pace->durations_ns[pace->next] = duration_ns;
    pace->next = pace->next + 1 < PACE_STEPS ? pace->next + 1 : 0;
    pace->count += pace->count < PACE_STEPS;
    return usual_ns;
}

static bool is_worse(const struct outlier *a, const struct outlier *b) {
    return a->duration_ns - a->usual_ns > b->duration_ns - b->usual_ns;
}

void outliers_offer(struct outliers *outliers, size_t limit, const struct outlier *outlier) {
    struct outlier *items = outliers->items;
    if (outliers->count == limit && !is_worse(outlier, &items[limit - 1]))
        return;
    for (size_t i = 0; i < outliers->count; i++)
        if (items[i].start_ns == outlier->start_ns && items[i].owner == outlier->owner)
            return;
    size_t at = outliers->count < limit ? outliers->count++ : limit - 1;
    for (; at && is_worse(outlier, &items[at - 1]); at--)
        items[at] = items[at - 1];
    items[at] = *outlier;
}
