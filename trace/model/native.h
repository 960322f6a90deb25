// Our own format as a source for the model. Opening reads the chunk headers and the catalog; the
// other chunks are decoded only by a scan that needs them. One thread a trace.
#ifndef GPUSHIM_MODEL_NATIVE_H
#define GPUSHIM_MODEL_NATIVE_H

#include "trace/model/segments.h"
#include "trace/model/trace.h"

enum native_depth {
    NATIVE_WHOLE,
    NATIVE_GLANCE, // stop once the run and the clock are known
};

// Takes one process's segments, in order.
struct trace *native_open(const struct segment *segments, size_t count, enum native_depth depth);

#endif
