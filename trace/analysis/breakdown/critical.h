// Finds a process's critical path by going back from the end of its last GPU work, always to what
// was waited for last. A long trace is done in pieces, so that memory is bounded. Set the first two
// members and `host.paths`, and zero the rest. One thread a tracer.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_CRITICAL_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_CRITICAL_H

#include "trace/analysis/breakdown/awaits.h"
#include "trace/analysis/breakdown/breakdown.h"
#include "trace/analysis/breakdown/host_log.h"

struct critical_node {
    uint64_t start_ns, end_ns, call_ns;
    struct await await;
    uint32_t row;
    bool doubtful;
};

struct critical_tracer {
    struct critical_path *path;
    const struct selection *selection;
    struct host_log host; // its user writes it
    pair_list step_times; // likewise: the whole steps, of which the last may end at FOREVER

    struct awaits awaits;
    LIST(struct critical_node) nodes;
    uint64_t first_number;      // of `nodes`
    uint64_t from_ns, until_ns; // the piece being traced
    uint64_t unbroken_until_ns;
    size_t host_kept;

    // What was traced in a step that is under way counts once that proves whole.
    struct maybe open_step; // its place in `step_times`
    uint64_t open_step_ns;  // its start
    uint64_t open_kind_ns[CRITICAL_KINDS];
    LIST(uint64_t) open_row_ns;
};

// Takes work in order of start, after the host's events up to that time.
struct await critical_add(struct critical_tracer *tracer, const struct gpu_work *work);

// Follows each of those, once `step_times` has caught up. It may end a piece.
void critical_settle(struct critical_tracer *tracer, const struct stint *stint);

// Traces what is left, and frees the tracer.
void critical_finish(struct critical_tracer *tracer);

#endif
