// What the job's allocation calls mean for the ledger, its totals and the trace. The job's
// threads, from inside a hook.
#ifndef GPUSHIM_COLLECTOR_ALLOCATIONS_H
#define GPUSHIM_COLLECTOR_ALLOCATIONS_H

#include "collector/memory/ledger.h"
#include "trace/format/schema.h"

// The device is the calling thread's, or the host for pinned memory.
enum { ON_CURRENT_DEVICE = -1 };

// Who asked: the caller of the outermost hook, and that function in the name table.
struct allocation_site {
    const void *caller;
    uint32_t api;
};

void allocations_add(struct allocation_site site, enum ledger_space space, uint64_t key,
                     uint64_t bytes, enum memory_kind memory, int device);

// CUDA has refused for lack of memory.
void allocations_fail(struct allocation_site site, uint64_t bytes, int device);

// A free in progress. It leaves the ledger before the call, because another thread may be given
// the same address before the call returns.
struct pending_free {
    struct ledger_entry entry;
    struct allocation_site site;
    bool taken;
};

struct pending_free allocations_begin_free(struct allocation_site site, enum ledger_space space,
                                           uint64_t key);
// Returns the bytes freed.
uint64_t allocations_end_free(const struct pending_free *pending, bool succeeded);

// Physical memory lives until it is both released and unmapped.
void allocations_map(struct allocation_site site, uint64_t address, uint64_t bytes,
                     uint64_t handle);
// Also entered before the call, and not undone: only a job that unmaps wrongly makes it fail.
void allocations_begin_unmap(struct allocation_site site, uint64_t address, uint64_t bytes);
void allocations_retain_handle(uint64_t handle);

void allocations_drop_context(void *context);

#endif
