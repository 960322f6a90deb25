// Which window, if any, the clock and the job's own marks ask for. Pure functions; any thread.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_SCHEDULE_H
#define GPUSHIM_COLLECTOR_WINDOWS_SCHEDULE_H

#include "collector/base/clock.h"
#include "trace/common/settings.h"
#include "trace/format/schema.h"

// How long before a window CUPTI is asked for. Loading and attaching it take some tens of
// milliseconds, once the GPU has caught up.
#define SCHEDULE_LEAD_NS (300 * MILLISECOND)

struct schedule {
    const struct settings *settings;
    uint64_t elapsed_ns; // since CUDA started
    bool profiling;      // between cudaProfilerStart and cudaProfilerStop
    bool paused;         // the job has called one of those two, and so taken over
    bool in_range;
};

enum window_cause schedule_cause(const struct schedule *schedule);

// Whether a window is near enough that CUPTI should be attached for it now.
bool schedule_opens_soon(const struct schedule *schedule);

// The elapsed time at which the clock alone may next change those answers, or SPAN_FOREVER.
uint64_t schedule_next_ns(const struct schedule *schedule);

bool schedule_has_windows(const struct settings *settings);

#endif
