// What the doings of PyTorch's allocators mean for the tables of live tensors, the totals and the
// trace. The job's threads, from inside a hook, and on a GPU under the allocator's lock.
#ifndef GPUSHIM_COLLECTOR_TENSORS_H
#define GPUSHIM_COLLECTOR_TENSORS_H

#include "collector/memory/tensor_totals.h"

#define TENSORS_ALLOCATOR_LIBRARY "libc10_cuda"

// A block was handed out, or with a negative size taken back. The totals are those afterwards.
void tensors_report(uint64_t address, int64_t change_bytes, struct tensor_totals totals,
                    unsigned device);

// The same for the cudaMallocAsync backend, which reports nothing, but makes a call for each block.
void tensors_report_pooled(uint64_t address, int64_t change_bytes, uint16_t device);

// The totals have been learned by asking.
void tensors_report_totals(struct tensor_totals totals, unsigned device);
// Empties the table of GPU tensors, while no hook is in place.
void tensors_forget(void);

// The allocator has given up.
void tensors_report_failure(uint64_t bytes, struct tensor_totals totals, unsigned device);

// It has mapped or given back memory, which it does not report until its next block.
void tensors_change_reserved(uint16_t device, int64_t change_bytes);

// These also work before CUDA starts.
void tensors_add_on_host(uint64_t address, uint64_t bytes);
void tensors_free_on_host(uint64_t address);

// Looks for the library of the GPU allocator, which tells its CUDA calls from all others. It enters
// the loader.
void tensors_find_allocator(void);
bool tensors_is_allocator(const void *caller);

#endif
