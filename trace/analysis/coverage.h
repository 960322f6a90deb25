// What the selected part of a trace was recording, which tells "none" from "not known". Any thread.
#ifndef GPUSHIM_ANALYSIS_COVERAGE_H
#define GPUSHIM_ANALYSIS_COVERAGE_H

#include "trace/model/selection.h"

// Counts are of selected windows, leaving out those that got nothing.
struct coverage {
    uint64_t windows, without_gpu, late, undrained, yielded, dropped;
    uint64_t lacking;        // those that are late, undrained or yielded
    uint64_t windows_ns;     // their union; one that never closed, up to the trace's last record
    uint32_t causes;         // a bit for each
    bool split;              // the filters, or another profiler, leave a gap inside one
    bool gpu, calls, ranges; // finding none of these means that there were none
};

struct coverage coverage_of(const struct selection *selection);

// Whether the selection holds any of a window, or the moment of one that got nothing.
bool coverage_includes(const struct selection *selection, const struct window *window);

// Whether it began before the oldest segment that is left.
bool coverage_is_dropped(const struct trace *trace, const struct window *window);

// Whether finding no GPU work in a window means that there was none.
bool coverage_vouches_for_gpu(const struct trace *trace, const struct window *window);

// Whether the kernels of the calls in [from_ns, to_ns), a time that was traced, are all here.
bool coverage_has_kernels(const struct trace *trace, uint64_t from_ns, uint64_t to_ns);

// From CUDA's start to the trace's end or last record.
struct maybe coverage_life_ns(const struct trace *trace);

#endif
