// The phases of one step, and of many. Zeroed, both are empty. One thread a fold.
#ifndef GPUSHIM_ANALYSIS_STEP_PHASES_H
#define GPUSHIM_ANALYSIS_STEP_PHASES_H

#include "trace/analysis/distribution.h"
#include "trace/common/step_event.h"

// By enum step_phase. The times are the host's, and add up to the step's. A phase that took no time
// has no peak.
struct step_phases {
    enum phase_source source;
    struct maybe times_ns[STEP_PHASE_LIMIT], peaks_bytes[STEP_PHASE_LIMIT];
};

// Of the steps whose phases are known.
struct phase_times {
    uint64_t count, told;
    struct distribution times_ns[STEP_PHASE_LIMIT];
    struct maybe peaks_bytes[STEP_PHASE_LIMIT];
};

struct step_phases step_phases_of(const struct record_step *step);

void phase_times_add(struct phase_times *times, const struct step_phases *step);
void phase_times_merge(struct phase_times *into, const struct phase_times *from);
void phase_times_free(struct phase_times *times);

#endif
