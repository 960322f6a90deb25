// Peaks of the four levels of a device's memory, and the fold that finds them in traced events.
// Zeroed, each struct is empty. One thread a struct.
#ifndef GPUSHIM_ANALYSIS_MEMORY_LEVELS_H
#define GPUSHIM_ANALYSIS_MEMORY_LEVELS_H

#include "trace/analysis/words.h"
#include "trace/model/cursor.h"

enum level {
    LEVEL_ALLOCATED, // handed out by the framework
    LEVEL_RESERVED,  // held by it
    LEVEL_CUDA,      // live in CUDA allocations; on the host, pinned
    LEVEL_USED,      // by all processes; on the host, this one's resident memory
    LEVEL_LIMIT
};

struct peak {
    struct maybe bytes, time_ns;
    bool at_most; // a sample also covers time near it, and GPUs need not peak together
};

struct levels {
    unsigned device;
    struct peak of[LEVEL_LIMIT];
};

struct device_levels {
    struct idmap devices;
    LIST(struct levels) list;
};

struct peak peak_at(uint64_t bytes, uint64_t time_ns);

// Of equal peaks, the earlier stays.
void peak_raise(struct peak *peak, struct peak other);
struct words peak_words(const struct peak *peak); // at most 1.50 GiB

// Adds the device if it is new, which may move the others.
struct levels *levels_of(struct device_levels *all, unsigned device);
const struct levels *levels_find(const struct device_levels *all, unsigned device);

// NULL unless there is just one.
struct levels *levels_only_gpu(struct device_levels *all);

// DEVICE_ALL's, or else the sum of the GPUs'. LEVEL_USED is the fullest one's.
struct levels levels_of_gpus(const struct device_levels *all);
void levels_without_framework(struct levels *levels);

// Takes the picked rows of [from_ns, to_ns), if they are tensors or allocations.
void levels_add_events(struct device_levels *all, const struct cursor *cursor, uint64_t from_ns,
                       uint64_t to_ns);
void device_levels_free(struct device_levels *all);

#endif
