// A lock-free allocator of numbered slots, lowest first, so that memory indexed by them stays
// untouched until the load needs it. What a holder wrote is visible to the next. Any thread.
#ifndef GPUSHIM_COLLECTOR_BASE_SLOTS_H
#define GPUSHIM_COLLECTOR_BASE_SLOTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// For what runs in every launch: kept together, it takes few cache lines and pages from the job.
#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section("hot_data")))
// What every hook reads and nobody often writes. All of it fits one line.
#define HOT_FLAG __attribute__((section("hot_flags")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define SLOT_NONE SIZE_MAX
#define SLOT_WORDS(count) (((count) + 63) / 64)

// One bit a slot, all zero at first.
typedef _Atomic uint64_t slot_word;

size_t slots_take(slot_word *words, size_t count);
bool slots_take_one(slot_word *words, size_t slot);
void slots_give(slot_word *words, size_t slot);

// For room that is never given back: adds to `used`, and tells where that stood, if it fits.
bool slots_claim(atomic_size_t *used, size_t amount, size_t limit, size_t *place);

// Zeroed address space that costs memory only where it is touched. NULL on failure.
void *slots_map(size_t size_bytes);

// The same, for whichever thread needs it first: what `known` holds, if need be newly mapped.
void *slots_map_once(_Atomic(void *) *known, size_t size_bytes);

// The same in two stages, for a space so large that it must not be counted or locked as memory.
void *slots_reserve(size_t size_bytes);
bool slots_commit(void *memory, size_t size_bytes);

#endif
