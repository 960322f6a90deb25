// Sorts small items by time, keeping the order of equals. The sorters of a pool share a fixed
// amount of memory, beyond which sorted runs go to a temporary file. One thread a pool.
#ifndef GPUSHIM_IMPORT_SINK_SORTER_H
#define GPUSHIM_IMPORT_SINK_SORTER_H

#include "trace/model/heap.h"
#include "trace/model/scratch.h"

// Zeroed, it is empty.
struct sorter_pool {
    struct scratch spilled;
    LIST(struct sorter *) sorters;
    size_t held_bytes;
};

struct sorted {
    int64_t time_ns;
    uint32_t tag, size_bytes;
    uint64_t data[];
};

struct sorter *sorter_new(struct sorter_pool *pool);
void sorter_add(struct sorter *sorter, int64_t time_ns, uint32_t tag, const void *data,
                size_t size_bytes);

// The next item, which lasts until the next call; NULL at the end. Nothing more may be added.
const struct sorted *sorter_next(struct sorter *sorter);

// Frees its sorters too.
void sorter_pool_free(struct sorter_pool *pool);

#endif
