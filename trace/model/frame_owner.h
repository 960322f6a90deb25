// Tells a job's own code from CUDA's, a framework's and the system's, by paths and names alone.
#ifndef GPUSHIM_MODEL_FRAME_OWNER_H
#define GPUSHIM_MODEL_FRAME_OWNER_H

#include "trace/model/frame_table.h"

// How likely a frame is to be the job's, by itself: the value for its `claim`.
uint8_t frame_owner_claim(const struct frame_table *table, const struct frame *frame);

// Sets `own` in a stack's frames, which are outermost first. Returns the index of the innermost of
// those with the best claim.
size_t frame_owner_choose(struct frame *frames, size_t count);

#endif
