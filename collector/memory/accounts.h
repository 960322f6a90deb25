// Running totals and peaks of the ledger: for each device, for all devices together (DEVICE_ALL),
// and for pinned host memory (DEVICE_HOST). Lock-free; any thread.
#ifndef GPUSHIM_COLLECTOR_ACCOUNTS_H
#define GPUSHIM_COLLECTOR_ACCOUNTS_H

#include <stdatomic.h>

#include "collector/cuda/devices.h"

enum { ACCOUNTS = DEVICES_LIMIT + 2 };

// The device of each account, for walking them.
uint16_t accounts_device(int index);

static inline int accounts_index(uint16_t device) {
    return device >= DEVICE_ALL ? DEVICES_LIMIT + device - DEVICE_ALL : device;
}

// False if the peak was as high already.
static inline bool accounts_raise(_Atomic uint64_t *peak, uint64_t value) {
    uint64_t known = atomic_load(peak);
    while (known < value)
        if (atomic_compare_exchange_weak(peak, &known, value))
            return true;
    return false;
}

// Returns whether that is a new peak for the device.
bool accounts_change(uint16_t device, enum memory_kind memory, int64_t change_bytes);

uint64_t accounts_live_bytes(uint16_t device);
struct record_peak accounts_peak(uint16_t device);

// The highest total since the last call. The sampler only.
uint64_t accounts_take_peak(uint16_t device);

#endif
