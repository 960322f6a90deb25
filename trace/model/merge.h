// Steps, phases, ranges, calls and GPU work in one order, that of the host's time, in which GPU
// work stands at its call. At one moment they come in the order named. The order is exact however
// the file is laid out: rows that would wait for too long are dropped, and read again when due.
// Steps and phases are selected by any part, like ranges. A merge belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_MERGE_H
#define GPUSHIM_MODEL_MERGE_H

#include "trace/model/cursor.h"

// What a walk needs of a step.
struct merged_step {
    uint64_t number;
    uint8_t flags, stage, phase_source;
};

struct merged {
    uint64_t time_ns, end_ns; // for GPU work, and what is badly timed, they are equal
    enum record_kind kind;
    enum timing timing;
    struct launch launch; // of GPU work
    union {
        struct merged_step step;
        struct record_phase phase;
        struct record_range range;
        struct record_call call;
        struct record_kernel kernel;
        struct record_transfer transfer;
    } record;
};

static inline uint64_t work_start_ns(const struct merged *work) {
    return work->kind == RECORD_KERNEL ? work->record.kernel.start_ns
                                       : work->record.transfer.start_ns;
}

static inline uint64_t work_duration_ns(const struct merged *work) {
    return work->kind == RECORD_KERNEL ? work->record.kernel.duration_ns
                                       : work->record.transfer.duration_ns;
}

struct merge;

struct merge *merge_open(struct trace *trace, uint64_t kinds, const struct selection *selection);

// Kinds that need no order can share the merge's reading: `take` gets each batch of them once,
// during some merge_peek.
struct merge_aside {
    uint64_t kinds;
    void (*take)(void *context, const struct cursor *cursor);
    void *context;
};

struct merge *merge_open_with(struct trace *trace, uint64_t kinds,
                              const struct selection *selection, struct merge_aside aside);

// The next row, or NULL at the end. It lasts, and stays the next, until merge_pass.
const struct merged *merge_peek(struct merge *merge);
void merge_pass(struct merge *merge);
void merge_close(struct merge *merge);

#endif
