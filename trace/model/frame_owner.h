// Tells a job's own code from CUDA's, a framework's and the system's, by paths and names alone.
#ifndef GPUSHIM_MODEL_FRAME_OWNER_H
#define GPUSHIM_MODEL_FRAME_OWNER_H

#include "trace/model/frame_table.h"

// The index of the innermost of those frames that are most likely the job's own. They are
// outermost first, and there is at least one.
size_t frame_owner_choose(const struct frame_table *table, const struct frame *frames,
                          size_t count);

#endif
