// How long GPUs were busy: the exact union of each device's work, from unordered records, in
// bounded memory. What no later batch can touch is summed and forgotten. If too much stays open
// even so, the later part is put off to another pass over the trace. One thread a fold.
#ifndef GPUSHIM_ANALYSIS_BUSY_H
#define GPUSHIM_ANALYSIS_BUSY_H

#include "trace/model/cursor.h"

struct busy_device {
    pair_list open; // starts and ends
    size_t tidy_count;
    uint64_t from_ns, to_ns; // the time that this pass has yet to account for
    pair_list reach;         // for each stretch, its work's first start and last end
};

// Zeroed, it is empty.
struct busy {
    struct idmap ordinals;
    LIST(struct busy_device) devices;
    pair_list scratch;
    uint64_t busy_ns, span_ns; // once finished
};

// Takes the cursor's current batch of kernels or transfers.
void busy_add(struct busy *busy, const struct cursor *cursor);

// Leaves only the two totals. It may read the trace again.
void busy_finish(struct busy *busy, struct trace *trace, const struct selection *selection);

#endif
