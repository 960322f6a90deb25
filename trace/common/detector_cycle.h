// Decides which of the nested cycles in a survey is the step: not a layer, nor a request or an
// epoch. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_CYCLE_H
#define GPUSHIM_COMMON_DETECTOR_CYCLE_H

#include "trace/common/detector_survey.h"

// Set-up has loops too, so the longer the answer can wait, the more a cycle has to show.
enum urgency {
    URGENCY_NONE,
    URGENCY_IDLE, // the job has paused
    URGENCY_FULL, // the history is about to lose its start
    URGENCY_END,
};

// A cycle with a backward pass may be one part of a step, until so many have passed with no update.
enum { MOST_ACCUMULATED = 130 };

struct cycle {
    uint32_t token;         // it occurs once a step
    uint64_t first;         // its place in the first step
    struct stretch laps[2]; // ordinary ones, of which the second follows the first
};

// `ripe_ns` is set if a cycle lacks only time, to how much.
bool cycle_find(struct survey *survey, const struct history *history, enum urgency urgency,
                struct cycle *cycle, uint64_t *ripe_ns);

#endif
