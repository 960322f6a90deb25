// The table of live CUDA allocations. Lock-free and bounded; any thread. CUDA itself orders the
// calls about any one allocation, and a free is entered before it is made, so a key is never
// added while it is being taken.
#ifndef GPUSHIM_COLLECTOR_LEDGER_H
#define GPUSHIM_COLLECTOR_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

// The same number can be a key in each of these.
enum ledger_space {
    LEDGER_ADDRESS,
    LEDGER_REGISTERED, // the job's own host memory, pinned in place
    LEDGER_ARRAY,
    LEDGER_HANDLE,  // physical memory from cuMemCreate
    LEDGER_MAPPING, // a mapping of such memory: it counts for nothing, but keeps its handle alive
    LEDGER_RUNTIME, // seen only as a call to the runtime
};

struct ledger_entry {
    uint64_t key, bytes;
    uint64_t owner; // the context that takes it along when destroyed, or a mapping's handle
    uint16_t device;
    uint8_t space, memory;
};

bool ledger_init(void);

// Adds an entry with one reference. False if there is no room.
bool ledger_add(const struct ledger_entry *entry);

void ledger_retain(enum ledger_space space, uint64_t key);

// Drops one reference. True if that was the last, and then gives the entry, which is gone.
bool ledger_release(enum ledger_space space, uint64_t key, struct ledger_entry *entry);

// Visits a copy of each entry. Those that come or go meanwhile may be missed.
typedef void ledger_visitor(const struct ledger_entry *entry, void *context);
void ledger_each(ledger_visitor *visit, void *context);

#endif
