// Which other streams each piece of GPU work was told to wait for, from `wait` records and from the
// calls that record and await events. It takes calls and work in the host's time. One thread a set.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_STREAM_WAITS_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_STREAM_WAITS_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/model/timeline.h"

enum { WAITS_KEPT = 4 };

// For the work that was launched on a stream up to a time.
struct stream_wait {
    uint64_t by_ns;
    uint32_t stream;
};

// The latest first, and one for each stream. An unused one has no time.
struct wait_set {
    struct stream_wait of[WAITS_KEPT];
};

struct waiting_stream {
    struct wait_set waits; // since its last work
    uint64_t end_ns;       // of its work so far
    struct maybe number;   // of a handle: the stream that its last work ran on
};

struct stream_waits {
    struct timeline *records;
    const struct event *next;
    struct idmap keys; // of streams, and of the handles that calls know them by
    LIST(struct waiting_stream) streams;
    struct recorded_event *events;
    uint64_t correlation, handle; // of the last call that can launch work
};

void stream_waits_open(struct stream_waits *waits, struct trace *trace,
                       const struct selection *selection);

// Takes each call that succeeded and was not captured.
void stream_waits_call(struct stream_waits *waits, const struct record_call *call);

// Those that a piece of work is the first to come after.
struct wait_set stream_waits_take(struct stream_waits *waits, uint32_t stream, uint64_t correlation,
                                  const struct stint *stint);
void stream_waits_close(struct stream_waits *waits);

#endif
