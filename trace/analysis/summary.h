// All that `report` says of one process, from one pass over the selection. One thread a summary.
#ifndef GPUSHIM_ANALYSIS_SUMMARY_H
#define GPUSHIM_ANALYSIS_SUMMARY_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/analysis/coverage.h"
#include "trace/analysis/findings/findings.h"
#include "trace/analysis/kernels.h"
#include "trace/analysis/memory/failure.h"
#include "trace/analysis/memory/memory.h"
#include "trace/analysis/window_counts.h"

enum { TRANSFER_DIRECTIONS = TRANSFER_MEMSET + 1 };

// Times are of the well-timed records alone.
struct work {
    uint64_t count, bytes, total_ns;
    uint64_t timings[TIMING_LIMIT];
};

// The part of a summary that adds up over processes.
struct totals {
    bool has_gpu, has_calls, has_ranges; // false: not recorded, so the counts are unknown
    struct work kernels, copies, memsets, directions[TRANSFER_DIRECTIONS];
    uint64_t without_launch, before_launch; // kernels
    uint64_t windowless;                    // GPU records left out for being in no window
    uint64_t busy_ns, span_ns;
    struct occupation occupation;
    uint64_t late_ns; // idle, with the next launch yet to arrive
    uint64_t launches, failed_calls, sync_ns, ranges;
};

struct summary {
    struct coverage coverage;
    struct totals totals;
    struct step_times steps;
    struct memory_use memory;
    struct failures failures;
    LIST(uint64_t) calls; // counts, by the index of the function's name; all of its capacity
    struct window_counts window_kernels;
};

// Also judges the process for `findings`, and adds its kernels to `table`, unless that is NULL.
void summary_read(struct summary *summary, struct trace *trace, const struct selection *selection,
                  struct kernel_table *table, struct findings *findings);
void summary_free(struct summary *summary);

void totals_merge(struct totals *into, const struct totals *from);

// Unknown if there was work and none of it was timed.
struct maybe work_total_ns(const struct work *work);
uint64_t work_untimed(const struct work *work);

// False if there was work and its file gave no size for any of it.
static inline bool work_is_sized(const struct work *work) {
    return !work->count || work->bytes;
}

// Whether `busy_ns` and `span_ns` are known.
bool totals_timed(const struct totals *totals);

// Unknown if work that is lost, untimed or without its call could change it.
struct maybe totals_late_ns(const struct totals *totals, uint64_t lost);

#endif
