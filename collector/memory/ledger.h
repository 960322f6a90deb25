// A table of live blocks. Lock-free and bounded; any thread. The allocator itself orders the calls
// about any one block, and a free is entered before it is made, so a key is never added while it is
// being taken.
#ifndef GPUSHIM_COLLECTOR_LEDGER_H
#define GPUSHIM_COLLECTOR_LEDGER_H

#include <stdatomic.h>

#include "collector/base/processor.h"
#include "trace/format/schema.h"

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
    // The context that takes it along when destroyed, a mapping's handle, or the stretch of tracing
    // in which a tensor was born.
    uint64_t owner;
    uint64_t born, placed; // see births.h
    uint32_t stack, module;
    uint32_t epoch; // see high_water.h
    uint16_t device;
    uint8_t space, memory;
};

// One cache line. `stamp` is the stage and a count of uses: a reader that finds it unchanged has a
// true copy, since the fields are stored with release and loaded with acquire.
struct ledger_slot {
    _Atomic uint64_t key, bytes, owner, born, placed;
    _Atomic uint32_t stamp, references, detail, stack, module, epoch;
};

enum { LEDGER_TABLES = 4, LEDGER_FIRST_BITS = 12 };

// All zero is an empty ledger, which maps its memory as it needs it.
struct ledger {
    _Atomic(void *) tables[LEDGER_TABLES]; // of slots
    _Atomic(void *) packed_slots;          // see packed.h
    atomic_size_t packed_count;
};

// Apart, so that a data set of small tensors cannot crowd out what is on the GPUs.
extern struct ledgers {
    struct ledger cuda, gpu_tensors, host_tensors;
} ledgers __attribute__((visibility("hidden")));

static inline struct ledger *ledger_of_tensors(uint16_t device) {
    return device == DEVICE_HOST ? &ledgers.host_tensors : &ledgers.gpu_tensors;
}

// Addresses differ in few, middle bits, so they are mixed twice.
static inline uint64_t ledger_hash(uint64_t key) {
    uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static inline size_t ledger_home(int table, uint64_t key) {
    return ledger_hash(key) >> (64 - LEDGER_FIRST_BITS - 2 * table);
}

// Starts to fetch the slot that a key is most likely to have.
static inline void ledger_expect(struct ledger *ledger, uint64_t key) {
    uintptr_t first = (uintptr_t)atomic_load_explicit(&ledger->tables[0], memory_order_relaxed);
    processor_prefetch_for_writing(
        (void *)(first + ledger_home(0, key) * sizeof(struct ledger_slot)));
}

// Adds an entry with one reference. False if there is no room.
bool ledger_add(struct ledger *ledger, const struct ledger_entry *entry);

// NULL if there is none. Only for a block that the caller holds.
struct ledger_slot *ledger_find(struct ledger *ledger, enum ledger_space space, uint64_t key);

// Drops one reference. If that was the last, the caller gets the slot, and must vacate it.
struct ledger_slot *ledger_release(struct ledger *ledger, enum ledger_space space, uint64_t key);

// Visits each slot that holds an entry, with a copy of that. Those that come or go meanwhile may be
// missed.
typedef void ledger_visitor(struct ledger_slot *slot, const struct ledger_entry *entry,
                            void *context);
void ledger_each(struct ledger *ledger, ledger_visitor *visit, void *context);

// For slots, in a ledger or not. Overwriting fails only while another thread is at it, and a copy
// if the slot is empty or changing.
bool ledger_overwrite(struct ledger_slot *slot, const struct ledger_entry *entry);
bool ledger_copy(struct ledger_slot *slot, struct ledger_entry *entry);

enum { LEDGER_EMPTY, LEDGER_FILLING, LEDGER_FULL, LEDGER_STAGE_MASK = 3, LEDGER_NEXT_USE = 4 };

static inline uint32_t ledger_next_use(uint32_t stamp) {
    return (stamp & ~(uint32_t)LEDGER_STAGE_MASK) + LEDGER_NEXT_USE;
}

#define LEDGER_PUT(field, value) atomic_store_explicit(&slot->field, value, memory_order_release)

// The slot is at the stage of filling, for that use.
static inline void ledger_write(struct ledger_slot *slot, uint32_t use,
                                const struct ledger_entry *entry) {
    LEDGER_PUT(key, entry->key);
    LEDGER_PUT(bytes, entry->bytes);
    LEDGER_PUT(owner, entry->owner);
    LEDGER_PUT(born, entry->born);
    LEDGER_PUT(placed, entry->placed);
    LEDGER_PUT(stack, entry->stack);
    LEDGER_PUT(module, entry->module);
    LEDGER_PUT(epoch, entry->epoch);
    LEDGER_PUT(detail,
               (uint32_t)entry->memory << 24 | (uint32_t)entry->space << 16 | entry->device);
    LEDGER_PUT(references, 1);
    LEDGER_PUT(stamp, use | LEDGER_FULL);
}

// For an empty slot that no other thread can be filling.
static inline void ledger_fill_alone(struct ledger_slot *slot, const struct ledger_entry *entry) {
    uint32_t use = ledger_next_use(atomic_load_explicit(&slot->stamp, memory_order_relaxed));
    LEDGER_PUT(stamp, use | LEDGER_FILLING);
    ledger_write(slot, use, entry);
}

static inline void ledger_vacate(struct ledger_slot *slot) {
    LEDGER_PUT(stamp, ledger_next_use(atomic_load_explicit(&slot->stamp, memory_order_relaxed)));
}

#endif
