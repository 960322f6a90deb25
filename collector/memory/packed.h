// The fast part of the ledger of GPU tensors. A hashed slot has mostly left the cache and the TLB
// by its next use. Here a block takes the lowest free slot, which was just vacated or can be
// fetched ahead, and an index of two pages finds it again.
//
// It serves the first GPU to come, and relies on the lock of that GPU's allocator: no instruction
// is locked. Readers see its slots through ledger_each.
#ifndef GPUSHIM_COLLECTOR_PACKED_H
#define GPUSHIM_COLLECTOR_PACKED_H

#include "collector/base/slots.h"
#include "collector/memory/ledger.h"

enum { PACKED_WORDS = 63, PACKED_SET_BITS = 10, PACKED_WAYS = 4, PACKED_NUMBER_BITS = 12 };
enum { PACKED_NUMBER_MASK = (1 << PACKED_NUMBER_BITS) - 1, PACKED_NEIGHBOURS = 4 };

extern struct packed {
    _Atomic uint32_t owner; // its device plus 1, once there are slots
    uint32_t reached;       // how many slots have ever been used
    struct ledger_slot *slots;
    uint64_t full_words, taken[PACKED_WORDS + 1]; // a bit for each word and each slot
} packed __attribute__((visibility("hidden")));

// A way is 0, or a slot's number plus 1 below a few more bits of its key's hash.
extern uint16_t packed_index[1 << PACKED_SET_BITS][PACKED_WAYS]
    __attribute__((visibility("hidden")));

// False if they are another device's, or cannot be had.
bool packed_claim(uint16_t device);

static inline bool packed_serves(uint16_t device) {
    return atomic_load_explicit(&packed.owner, memory_order_acquire) == device + 1U;
}

static inline uint16_t *packed_set(uint64_t key) {
    return packed_index[ledger_hash(key) >> (64 - PACKED_SET_BITS)];
}

static inline unsigned packed_tag(uint64_t key) {
    return (uint16_t)(ledger_hash(key) >> 32) & ~(unsigned)PACKED_NUMBER_MASK;
}

// Starts to fetch the part of the index that a key needs. Until the index is used its pages are not
// mapped, and each fetch would walk the page tables in vain.
static inline void packed_expect(uint64_t key) {
    if (atomic_load_explicit(&packed.owner, memory_order_relaxed))
        processor_prefetch_for_writing(packed_set(key));
}

// The last word is never taken from, so there always is one.
static inline unsigned packed_lowest_free(void) {
    unsigned word = (unsigned)__builtin_ctzll(~packed.full_words);
    return word * 64 + (unsigned)__builtin_ctzll(~packed.taken[word]);
}

// False if the entry must go to the hashed tables.
static inline bool packed_add(const struct ledger_entry *entry) {
    if (UNLIKELY(!packed_serves(entry->device)) && !packed_claim(entry->device))
        return false;
    uint16_t *set = packed_set(entry->key);
    unsigned number = packed_lowest_free(), ways = 0;
#pragma GCC unroll 4
    for (unsigned way = 0; way < PACKED_WAYS; way++)
        ways |= (unsigned)!set[way] << way;
    if (UNLIKELY(!ways || number >= PACKED_WORDS * 64))
        return false;
    set[__builtin_ctz(ways)] = (uint16_t)(packed_tag(entry->key) | (number + 1));
    packed.taken[number / 64] |= UINT64_C(1) << number % 64;
    packed.full_words |= (uint64_t) !~packed.taken[number / 64] << number / 64;
    ledger_fill_alone(&packed.slots[number], entry);
    if (UNLIKELY(number == packed.reached))
        ledgers.gpu_tensors.packed_count = ++packed.reached;
    processor_prefetch_for_writing(&packed.slots[packed_lowest_free()]);
    return true;
}

// The block's slot, which the caller must vacate before the next is added. NULL if it is not here.
static inline struct ledger_slot *packed_remove(uint16_t device, uint64_t key) {
    if (UNLIKELY(!packed_serves(device)))
        return NULL;
    uint16_t *set = packed_set(key);
    unsigned tag = packed_tag(key), ways = 0;
#pragma GCC unroll 4
    for (unsigned way = 0; way < PACKED_WAYS; way++)
        ways |= (unsigned)((set[way] ^ tag) - 1 < PACKED_NUMBER_MASK) << way;
    for (; ways; ways &= ways - 1) {
        uint16_t *way = &set[__builtin_ctz(ways)];
        unsigned number = (*way & PACKED_NUMBER_MASK) - 1U;
        struct ledger_slot *slot = &packed.slots[number];
        if (UNLIKELY(atomic_load_explicit(&slot->key, memory_order_relaxed) != key))
            continue;
        *way = 0;
        packed.taken[number / 64] &= ~(UINT64_C(1) << number % 64);
        packed.full_words &= ~(UINT64_C(1) << number / 64);
        // Blocks that were kept long go in runs: a backward pass frees its forward pass's in
        // reverse.
#pragma GCC unroll 8
        for (uintptr_t step = sizeof *slot; step <= PACKED_NEIGHBOURS * sizeof *slot;
             step += sizeof *slot) {
            processor_prefetch_for_writing((void *)((uintptr_t)slot - step));
            processor_prefetch_for_writing((void *)((uintptr_t)slot + step));
        }
        return slot;
    }
    return NULL;
}

#endif
