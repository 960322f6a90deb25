// What the job's allocation calls mean for the ledger, its totals and the trace. The job's
// threads, from inside a hook.
#ifndef GPUSHIM_COLLECTOR_ALLOCATIONS_H
#define GPUSHIM_COLLECTOR_ALLOCATIONS_H

#include "collector/memory/ledger.h"
#include "trace/format/schema.h"

// The device is the calling thread's, or the host for pinned memory.
enum { ON_CURRENT_DEVICE = -1 };

void allocations_add(enum ledger_space space, uint64_t key, uint64_t bytes, enum memory_kind memory,
                     int device);

// A free in progress. It leaves the ledger before the call, because another thread may be given
// the same address before the call returns.
struct pending_free {
    struct ledger_entry entry;
    bool taken;
};

struct pending_free allocations_begin_free(enum ledger_space space, uint64_t key);
// Returns the bytes freed.
uint64_t allocations_end_free(const struct pending_free *pending, bool succeeded);

// Physical memory lives until it is both released and unmapped.
void allocations_map(uint64_t address, uint64_t bytes, uint64_t handle);
// Also entered before the call, and not undone: only a job that unmaps wrongly makes it fail.
void allocations_begin_unmap(uint64_t address, uint64_t bytes);
void allocations_retain_handle(uint64_t handle);

void allocations_drop_context(void *context);

#endif
