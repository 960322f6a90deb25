// Makes the `frame` records of an import, from torch.profiler's words for Python calls. Main
// thread.
#ifndef GPUSHIM_IMPORT_SINK_SETTLE_FRAMES_H
#define GPUSHIM_IMPORT_SINK_SETTLE_FRAMES_H

#include "trace/import/sink/chunks.h"
#include "trace/import/sink/sink.h"
#include "trace/model/idmap.h"

// Zeroed but for the first two, it is empty.
struct settled_frames {
    struct sink *sink;
    struct chunks *chunks;
    struct idmap ids;      // by caller and name
    LIST(uint32_t) stacks; // by name: its stack plus 1, or 0
};

// These return a STACK. `name` is that of a range of SCOPE_PYTHON_FRAME or SCOPE_PYTHON_STACK; a
// frame with no name is a FRAME_BACKWARD.
uint32_t settle_frame(struct settled_frames *frames, uint32_t caller, uint32_t name);
uint32_t settle_stack(struct settled_frames *frames, uint32_t name);

void settle_frames_free(struct settled_frames *frames);

#endif
