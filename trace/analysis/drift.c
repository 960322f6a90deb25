#include "trace/analysis/drift.h"

static uint64_t place_of(const struct drift *drift, uint64_t step) {
    return drift->low_bits < 64 ? step >> drift->low_bits : 0;
}

static void widen(struct drift *drift) {
    struct period *periods = drift->periods;
    size_t kept = 0;
    drift->low_bits++;
    for (size_t i = 0; i < drift->count; i++) {
        if (!kept || place_of(drift, periods[kept - 1].first_step) !=
                         place_of(drift, periods[i].first_step)) {
            periods[kept++] = periods[i];
            continue;
        }
        periods[kept - 1].last_step = periods[i].last_step;
        distribution_merge(&periods[kept - 1].durations_ns, &periods[i].durations_ns);
        distribution_free(&periods[i].durations_ns);
    }
    drift->count = kept;
}

// NULL if the periods are too short for it.
static struct period *period_for(struct drift *drift, uint64_t first_step, uint64_t last_step) {
    struct period *periods = drift->periods;
    uint64_t place = place_of(drift, first_step);
    size_t at = drift->count;
    if (place != place_of(drift, last_step))
        return NULL;
    while (at && place_of(drift, periods[at - 1].first_step) > place)
        at--;
    if (at && place_of(drift, periods[at - 1].first_step) == place)
        return &periods[at - 1];
    if (drift->count == DRIFT_PERIODS)
        return NULL;
    for (size_t i = drift->count++; i > at; i--)
        periods[i] = periods[i - 1];
    periods[at] = (struct period){.first_step = first_step, .last_step = last_step};
    return &periods[at];
}

struct distribution *drift_period(struct drift *drift, uint64_t first_step, uint64_t last_step) {
    struct period *period;
    while (!(period = period_for(drift, first_step, last_step)))
        widen(drift);
    period->first_step = lesser(period->first_step, first_step);
    period->last_step = greater(period->last_step, last_step);
    return &period->durations_ns;
}

void drift_merge(struct drift *into, const struct drift *from) {
    ARRAY_EACH (const struct period, period, from->periods, from->count)
        distribution_merge(drift_period(into, period->first_step, period->last_step),
                           &period->durations_ns);
}

void drift_free(struct drift *drift) {
    for (size_t i = 0; i < drift->count; i++)
        distribution_free(&drift->periods[i].durations_ns);
}
