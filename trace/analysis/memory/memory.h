// A process's peak memory: what its framework's allocator handed out and held, its CUDA
// allocations, and what the sampler saw. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_MEMORY_H
#define GPUSHIM_ANALYSIS_MEMORY_MEMORY_H

#include "trace/analysis/memory/levels.h"
#include "trace/analysis/steps.h"

// Pinned memory is the host's, so no part of a GPU peak.
enum { MEMORY_GPU_KINDS = MEMORY_PINNED };

struct memory_use {
    bool framework;      // without one, allocated and reserved are the CUDA allocations
    struct levels peaks; // over all of the process's GPUs together; LEVEL_USED is the fullest GPU's
    struct maybe parts_bytes[MEMORY_GPU_KINDS]; // of the peak of CUDA allocations
    struct maybe peak_host_tensor_bytes;
    struct maybe live_at_exit_bytes, peak_pinned_bytes, peak_resident_bytes;
};

// `steps` and `traced`, the peaks of events, are the selection's. `devices`, unless it is NULL,
// gets each device's own peaks.
struct memory_use memory_read(struct trace *trace, const struct selection *selection,
                              const struct step_times *steps, const struct device_levels *traced,
                              struct device_levels *devices);

#endif
