#include "collector/windows/periods.h"

#include "collector/base/clock.h"

bool periods_is_on(const struct periods *periods) {
    return periods->count && periods->latest[(periods->count - 1) % PERIODS_KEPT].end_ns == NEVER;
}

void periods_set(struct periods *periods, bool on, uint64_t time_ns) {
    if (on == periods_is_on(periods))
        return;
    if (on)
        periods->latest[periods->count++ % PERIODS_KEPT] = (struct period){time_ns, NEVER};
    else
        periods->latest[(periods->count - 1) % PERIODS_KEPT].end_ns = time_ns;
}

static const struct period *last_begun_by(const struct periods *periods, uint64_t time_ns) {
    for (size_t back = 1; back <= periods->count && back <= PERIODS_KEPT; back++) {
        const struct period *period = &periods->latest[(periods->count - back) % PERIODS_KEPT];
        if (period->start_ns <= time_ns)
            return period;
    }
    return NULL;
}

bool periods_touch(const struct periods *periods, uint64_t start_ns, uint64_t end_ns) {
    const struct period *period = last_begun_by(periods, end_ns - 1);
    return period && period->end_ns > start_ns;
}

bool periods_cover(const struct periods *periods, uint64_t start_ns, uint64_t end_ns) {
    const struct period *period = last_begun_by(periods, start_ns);
    return period && period->end_ns >= end_ns;
}
