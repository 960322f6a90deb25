// The blocks on each of a process's GPUs at one moment that a user can name. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_MOMENT_H
#define GPUSHIM_ANALYSIS_MEMORY_MOMENT_H

#include "trace/analysis/memory/profile.h"
#include "trace/analysis/notes.h"

// The first is whichever of the next three the process has, in their order.
enum memory_at { AT_ANY, AT_FAILURE, AT_END, AT_PEAK, AT_LIMIT };

struct device_moment {
    struct snapshot state;
    bool framework;
    struct maybe traced_from_ns; // all events from then to the moment are traced and selected
};

struct memory_moment {
    enum memory_at at;
    LIST(struct device_moment) devices; // by ordinal; none if there is no such moment
    struct memory_profile profile;
    listing_list listings;
};

void memory_moment_read(struct memory_moment *moment, struct trace *trace,
                        const struct selection *selection, enum memory_at at, struct notes *notes);
void memory_moment_free(struct memory_moment *moment);

// What the user's code asked for: a tensor, or without a framework a CUDA allocation.
static inline bool memory_moment_counts(const struct device_moment *device,
                                        const struct block *block) {
    return block_is_tensor(block) == device->framework;
}

// Their total, by the allocator's own count.
static inline uint64_t memory_moment_bytes(const struct device_moment *device) {
    return (device->framework ? device->state.allocated_bytes : device->state.cuda_bytes).value;
}

#endif
