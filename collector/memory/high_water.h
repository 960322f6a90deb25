// What made up each device's highest peak: the framework's, or without one that of CUDA
// allocations. Each new peak begins an epoch, and a block bears the epoch of its birth, so those of
// earlier epochs were live at the peak. They are still in the ledgers, or have since departed to a
// list here, which the next peak empties. Lock-free and bounded; any thread.
#ifndef GPUSHIM_COLLECTOR_HIGH_WATER_H
#define GPUSHIM_COLLECTOR_HIGH_WATER_H

#include "collector/base/slots.h"
#include "collector/memory/accounts.h"
#include "collector/memory/ledger.h"

struct high_water_peak {
    uint32_t epoch; // 0 if there is none yet
    uint64_t time_ns, allocated_bytes, reserved_bytes, live_bytes;
};

extern _Atomic uint32_t high_water_epochs[ACCOUNTS] __attribute__((visibility("hidden")));

static inline uint32_t high_water_epoch(uint16_t device) {
    return atomic_load_explicit(&high_water_epochs[accounts_index(device)], memory_order_acquire);
}

// After the block that made the peak has been entered. The sizes are the framework's, or 0.
void high_water_raise(uint16_t device, uint64_t allocated_bytes, uint64_t reserved_bytes);

void high_water_keep(struct ledger_slot *slot);

// Takes a block out of its ledger. It joins the list first, so a reader that walks the ledgers and
// then the list may see it twice, but cannot miss it.
static inline void high_water_vacate(struct ledger_slot *slot, uint16_t device) {
    uint32_t epoch = atomic_load_explicit(&slot->epoch, memory_order_relaxed);
    if (UNLIKELY(epoch != high_water_epoch(device)))
        high_water_keep(slot);
    ledger_vacate(slot);
}

struct high_water_peak high_water_peak(uint16_t device);

// A departed entry's `owner` is the reading of ticks_now at which it was freed, and its `epoch` is
// the peak's.
void high_water_each_departed(uint16_t device, ledger_visitor *visit, void *context);

#endif
