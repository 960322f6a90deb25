// Runs the step detector and the splitter of phases over the calls and ranges in a stored trace.
// They see only what was traced, so steps are numbered from the first that is found there. It
// belongs to the trace's thread.
#ifndef GPUSHIM_MODEL_DETECTION_H
#define GPUSHIM_MODEL_DETECTION_H

#include "trace/model/trace.h"

// Gets the steps in order, each followed by its phases.
struct detection_handler {
    void (*step)(void *context, const struct record_step *step);
    void (*phase)(void *context, const struct record_phase *phase);
    void *context;
};

void detection_find(struct trace *trace, struct detection_handler handler);

// For steps that are known but for their phases. They are in order, and do not overlap.
void detection_split(struct trace *trace, const struct record_step *steps, size_t count,
                     struct detection_handler handler);

#endif
