// The running totals and peaks of PyTorch's allocators: for each GPU, for all together and for the
// CPU. Lock-free; any thread. The allocator's own lock orders the changes to one GPU's.
#ifndef GPUSHIM_COLLECTOR_TENSOR_TOTALS_H
#define GPUSHIM_COLLECTOR_TENSOR_TOTALS_H

#include "collector/memory/accounts.h"

struct tensor_totals {
    uint64_t allocated_bytes, reserved_bytes;
};

// Whether the framework has been seen there, and its totals can be trusted. They are 0 otherwise.
bool tensors_known(uint16_t device);

// Of one device, of DEVICE_ALL or of DEVICE_HOST. The CPU has no cache, so both are the same there.
struct tensor_totals tensors_totals(uint16_t device);

// Its times are 0 if there is none.
struct record_tensor_peak tensors_peak(uint16_t device);

// The highest totals since the last call. The sampler only.
struct tensor_totals tensors_take_peak(uint16_t device);

// Gives the totals of all GPUs afterwards.
struct tensor_totals tensors_set_totals(uint16_t device, struct tensor_totals totals);

// Gives the CPU's total afterwards.
uint64_t tensors_change_host(int64_t change_bytes);
// From now on the CPU's total is unknown.
void tensors_lose_host(void);
bool tensors_host_is_lost(void);

#endif
