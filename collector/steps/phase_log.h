// The steps and phases of the recent past, so that a moment can be placed in them. The step thread.
#ifndef GPUSHIM_COLLECTOR_STEPS_PHASE_LOG_H
#define GPUSHIM_COLLECTOR_STEPS_PHASE_LOG_H

#include <stdbool.h>

#include "trace/common/step_event.h"
#include "trace/format/schema.h"

bool phase_log_init(void);

// As phases_feed and phases_lose.
void phase_log_feed(const struct step_event *event);
void phase_log_lose(unsigned kinds, uint64_t until_ns);

// Fills in the step's phases and sizes, and writes its `phase` records if its flags say that any of
// it was traced.
void phase_log_add_step(struct record_step *step);

struct placing {
    uint64_t step; // one more than its number, or 0 outside any
    enum step_phase phase;
    bool settled; // else its step has yet to be told, and this is the best guess so far
};

// A moment that has been forgotten is outside any step.
struct placing phase_log_place(uint64_t time_ns);

// Whether moments that have not been placed yet must be now, before the log forgets them. It is
// true once for each half of the log that fills.
bool phase_log_take_reminder(void);

#endif
