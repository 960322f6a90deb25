#include "collector/cupti/buffers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "collector/base/slots.h"

// Smaller buffers make a launch dearer. Larger ones do not make it cheaper, and they delay
// records: a buffer comes back only when all of its work has finished.
enum { BUFFER_BYTES = 256 << 10, BUFFERS = 4096, KEPT_RESIDENT = 16 };

static uint8_t *pool;
static slot_word taken[SLOT_WORDS(BUFFERS)];
static _Atomic uint64_t numbers[BUFFERS], lent; // a buffer's number is 0 while we have it
static bool committed[BUFFERS];
static atomic_int lent_from_heap;

bool cupti_buffers_init(void) {
    if (!pool)
        pool = slots_reserve((size_t)BUFFERS * BUFFER_BYTES);
    return pool != NULL;
}

// Older versions of CUPTI crash if they are refused, so the heap backs the pool.
void cupti_buffers_lend(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    size_t slot = slots_take(taken, BUFFERS);
    if (slot != SLOT_NONE && !committed[slot])
        committed[slot] = slots_commit(pool + slot * BUFFER_BYTES, BUFFER_BYTES);
    if (slot == SLOT_NONE || !committed[slot]) {
        *buffer = calloc(1, BUFFER_BYTES);
        atomic_fetch_add(&lent_from_heap, *buffer != NULL);
    } else {
        *buffer = pool + slot * BUFFER_BYTES;
        atomic_store(&numbers[slot], atomic_fetch_add(&lent, 1) + 1);
    }
    *size_bytes = *buffer ? BUFFER_BYTES : 0;
    *record_limit = 0;
}

void cupti_buffers_take_back(uint8_t *buffer) {
    size_t slot = ((uintptr_t)buffer - (uintptr_t)pool) / BUFFER_BYTES;
    if (slot >= BUFFERS) {
        atomic_fetch_sub(&lent_from_heap, buffer != NULL);
        free(buffer);
        return;
    }
    // Another profiler may have promised CUPTI buffers of zeros, which holds until it is finalized.
    if (slot < KEPT_RESIDENT || madvise(buffer, BUFFER_BYTES, MADV_DONTNEED) != 0)
        memset(buffer, 0, BUFFER_BYTES);
    atomic_store(&numbers[slot], 0);
    slots_give(taken, slot);
}

uint64_t cupti_buffers_lent(void) {
    return atomic_load(&lent);
}

uint64_t cupti_buffers_oldest(void) {
    uint64_t oldest = 0;
    for (size_t slot = 0; slot < BUFFERS; slot++) {
        uint64_t number = atomic_load(&numbers[slot]);
        if (number && (!oldest || number < oldest))
            oldest = number;
    }
    return oldest;
}

bool cupti_buffers_are_back(uint64_t up_to) {
    uint64_t oldest = cupti_buffers_oldest();
    return (!oldest || oldest > up_to) && atomic_load(&lent_from_heap) == 0;
}

bool cupti_buffers_are_all_back(void) {
    return cupti_buffers_are_back(cupti_buffers_lent());
}

// Their slots stay taken, in case CUPTI still writes there.
size_t cupti_buffers_write_off(void) {
    size_t count = 0;
    for (size_t slot = 0; slot < BUFFERS; slot++)
        count += atomic_load(&numbers[slot]) && atomic_exchange(&numbers[slot], 0);
    return count;
}
