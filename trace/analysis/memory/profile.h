// All that `memory` says of one process, as data that outlasts its trace. Its size follows the
// sites, modules and windows, and not the events. Zeroed, it is empty. One thread a profile.
#ifndef GPUSHIM_ANALYSIS_MEMORY_PROFILE_H
#define GPUSHIM_ANALYSIS_MEMORY_PROFILE_H

#include "trace/analysis/memory/failure.h"
#include "trace/analysis/memory/memory.h"
#include "trace/analysis/memory/modules.h"

struct device_memory {
    struct levels peaks; // its `device` is an ordinal, or DEVICE_HOST
    struct text name;
    struct maybe total_bytes;
    bool framework;
    struct holding holding; // at the peak; or below it, at the highest moment that is known
};

struct window_memory {
    uint32_t number;
    struct text label;
    struct levels peaks; // over the GPUs; unknown where neither events nor samples tell
};

struct memory_profile {
    struct maybe rank, pid, start_ns;
    struct text host;
    bool recorded, imported, stacks, narrowed;
    struct memory_use use;
    LIST(struct device_memory) devices; // by ordinal, and then the host
    LIST(struct window_memory) windows;
    struct module_table modules;
    struct growth growth;
    struct failures failures;
    struct dictionary strings;
};

void memory_profile_read(struct memory_profile *profile, struct trace *trace,
                         const struct selection *selection);

// Fills in only `growth`, which takes no pass over the host's or the GPU's records.
void memory_profile_read_growth(struct memory_profile *profile, struct trace *trace,
                                const struct selection *selection, bool framework);

// Whether the holding is of the peak itself.
bool device_memory_is_at_peak(const struct device_memory *device);
void memory_profile_free(struct memory_profile *profile);

#endif
