// A process's peak memory. With no framework's allocator to ask, all of it is from the ledger of
// live CUDA allocations and from the sampler. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_H
#define GPUSHIM_ANALYSIS_MEMORY_H

#include "trace/analysis/steps.h"

// Pinned memory is the host's, so no part of a GPU peak.
enum { MEMORY_GPU_KINDS = MEMORY_PINNED };

struct memory_use {
    struct maybe peak_bytes; // over all of the process's GPUs together
    bool from_samples;       // so the peaks are upper bounds: a sample also covers time near it
    struct maybe peak_ns;
    struct maybe parts_bytes[MEMORY_GPU_KINDS]; // of the peak, by enum memory_kind
    struct maybe live_at_exit_bytes, peak_pinned_bytes, peak_resident_bytes;
    struct maybe peak_device_used_bytes; // on the fullest GPU, by all processes
};

// `steps` are those of the same selection.
struct memory_use memory_read(struct trace *trace, const struct selection *selection,
                              const struct step_times *steps);

#endif
