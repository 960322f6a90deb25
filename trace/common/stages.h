// The grammar of stage windows (`prefill:3,decode:50+20`) and of stage rules
// (`prefill=nvtx:GLOB;decode=graph`). Pure functions; any thread.
#ifndef GPUSHIM_COMMON_STAGES_H
#define GPUSHIM_COMMON_STAGES_H

#include "trace/common/settings.h"

// NULL on success, else what is wrong, as a constant string; the array is then as it was.
const char *stages_parse_windows(const char *text, struct stage_window windows[STAGE_LIMIT]);
const char *stages_parse_rules(const char *text, struct stage_rule rules[STAGE_LIMIT]);

static inline bool stages_wanted(const struct stage_window windows[STAGE_LIMIT]) {
    return windows[STAGE_PREFILL].count || windows[STAGE_DECODE].count;
}

#endif
