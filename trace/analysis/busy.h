// What GPUs were busy with, and for how long: an exact sweep over each device's work, from
// unordered records, in bounded memory. What no later batch can precede is summed and forgotten. If
// too much stays open even so, the later part is put off to another pass over the trace. One thread
// a fold.
#ifndef GPUSHIM_ANALYSIS_BUSY_H
#define GPUSHIM_ANALYSIS_BUSY_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/model/cursor.h"

struct busy_work {
    struct stint stint;
    enum activity activity;
};

typedef LIST(struct busy_work) busy_list;

struct busy_device {
    busy_list open;
    pair_list starts; // of those, with their indexes
    size_t tidy_count;
    uint64_t tidy_ns;        // what was settled at that time
    uint64_t from_ns, to_ns; // the starts that this pass has yet to account for
    pair_list reach;         // for each stretch, its work's first start and last end
    struct sweep sweep;
    struct occupation occupation;
    uint64_t late_ns;
};

// Zeroed, it is empty.
struct busy {
    struct idmap ordinals;
    LIST(struct busy_device) devices;
    activity_list activities;
    pair_list scratch;
    busy_list kept;

    // Once finished.
    uint64_t busy_ns, span_ns;
    struct maybe busiest; // device
    struct occupation occupation;
    uint64_t late_ns; // idle, with the next launch yet to arrive
};

// Takes the cursor's current batch of kernels or transfers.
void busy_add(struct busy *busy, const struct cursor *cursor);

// Leaves only the totals. It may read the trace again.
void busy_finish(struct busy *busy, struct trace *trace, const struct selection *selection);

#endif
