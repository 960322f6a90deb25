// A cursor's rows one at a time, in order of their start. It holds back only as many as the trace's
// disorder demands, up to a limit; past that every row still comes once, but some come late. It
// serves the kinds of `struct event`. A timeline belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_TIMELINE_H
#define GPUSHIM_MODEL_TIMELINE_H

#include "trace/model/cursor.h"

struct event {
    enum record_kind kind;
    enum timing timing;
    uint64_t call_ns;
    union {
        struct record_step step;
        struct record_kernel kernel;
        struct record_transfer transfer;
        struct record_memory memory;
        struct record_live live;
        struct record_allocation allocation;
        struct record_tensor tensor;
        struct record_wait wait;
        struct record_collective collective;
    } record;
};

struct timeline;

struct timeline *timeline_open(struct trace *trace, uint64_t kinds,
                               const struct selection *selection);

// NULL at the end. The event lasts until the next call.
const struct event *timeline_next(struct timeline *timeline);
void timeline_close(struct timeline *timeline);

#endif
