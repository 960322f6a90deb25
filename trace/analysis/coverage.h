// What the selected part of a trace was recording, which tells "none" from "not known". Any thread.
#ifndef GPUSHIM_ANALYSIS_COVERAGE_H
#define GPUSHIM_ANALYSIS_COVERAGE_H

#include "trace/model/selection.h"

// Counts are of selected windows, leaving out those that got nothing.
struct coverage {
    uint64_t windows, without_gpu, late, undrained, yielded;
    uint64_t windows_ns; // their union; one that never closed, up to the trace's last record
    uint32_t causes;     // a bit for each
    bool split;          // the filters, or another profiler, leave a gap inside one
    bool gpu, calls, ranges;
};

struct coverage coverage_of(const struct selection *selection);

// Whether the selection holds any of a window, or the moment of one that got nothing.
bool coverage_includes(const struct selection *selection, const struct window *window);
bool coverage_has_gpu(const struct catalog *catalog, const struct window *window);

// Whether the kernels of the calls in [from_ns, to_ns), a time that was traced, are all here.
bool coverage_has_kernels(const struct trace *trace, uint64_t from_ns, uint64_t to_ns);

// From CUDA's start to the trace's end or last record.
struct maybe coverage_life_ns(const struct trace *trace);

#endif
