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

// A process of another tool's file, which was turned into chunks in a temporary one.
struct converted {
    char *path; // of the original
    const char *format;
    uint64_t size_bytes;     // likewise
    struct maybe named_rank; // what its name says
    int fd;
    uint64_t from, to; // offsets
};

struct trace *native_open_converted(const struct converted *converted);

// Takes one process's segments, in order.
struct trace *native_open(const struct segment *segments, size_t count, enum native_depth depth);

#endif
