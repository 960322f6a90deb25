// What the selected part of a trace was recording, which tells "none" from "not known". Any thread.
#ifndef GPUSHIM_ANALYSIS_COVERAGE_H
#define GPUSHIM_ANALYSIS_COVERAGE_H

#include "trace/model/selection.h"

// Counts are of selected windows.
struct coverage {
    uint64_t windows, without_gpu, late, undrained;
    uint64_t windows_ns; // their whole length; one that never closed, up to the trace's last record
    uint32_t causes;     // a bit for each
    bool split;          // the filters leave a gap inside one
    bool gpu, calls, ranges;
};

struct coverage coverage_of(const struct selection *selection);
bool coverage_includes(const struct selection *selection, const struct window *window);
bool coverage_has_gpu(const struct catalog *catalog, const struct window *window);

// From CUDA's start to the trace's end or last record.
struct maybe coverage_life_ns(const struct trace *trace);

#endif
