#include "collector/base/slots.h"

#include <errno.h>
#include <sys/mman.h>

HOT size_t slots_take(slot_word *words, size_t count) {
    for (size_t word = 0; word < SLOT_WORDS(count); word++) {
        uint64_t taken = atomic_load_explicit(&words[word], memory_order_relaxed);
        while (~taken) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            if (word * 64 + bit >= count)
                return SLOT_NONE;
            if (atomic_compare_exchange_weak(&words[word], &taken, taken | UINT64_C(1) << bit))
                return word * 64 + bit;
        }
    }
    return SLOT_NONE;
}

bool slots_take_one(slot_word *words, size_t slot) {
    uint64_t bit = UINT64_C(1) << slot % 64;
    return !(atomic_fetch_or(&words[slot / 64], bit) & bit);
}

void slots_give(slot_word *words, size_t slot) {
    atomic_fetch_and(&words[slot / 64], ~(UINT64_C(1) << slot % 64));
}

bool slots_claim(atomic_size_t *used, size_t amount, size_t limit, size_t *place) {
    *place = atomic_load(used);
    while (*place + amount <= limit)
        if (atomic_compare_exchange_weak(used, place, *place + amount))
            return true;
    return false;
}

void *slots_reserve(size_t size_bytes) {
    int saved = errno;
    void *memory =
        mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    // A huge page would turn one touched byte into 2 MB, and the job's mlockall would touch all.
    if (memory != MAP_FAILED) {
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
        munlock(memory, size_bytes);
    }
    errno = saved;
    return memory == MAP_FAILED ? NULL : memory;
}

bool slots_commit(void *memory, size_t size_bytes) {
    int saved = errno;
    bool committed = mprotect(memory, size_bytes, PROT_READ | PROT_WRITE) == 0;
    errno = saved;
    return committed;
}

void *slots_map(size_t size_bytes) {
    void *memory = slots_reserve(size_bytes);
    return memory && slots_commit(memory, size_bytes) ? memory : NULL;
}

void *slots_map_once(_Atomic(void *) *known, size_t size_bytes) {
    void *first = atomic_load(known);
    void *memory = first ? NULL : slots_map(size_bytes);
    if (!memory)
        return first;
    if (atomic_compare_exchange_strong(known, &first, memory))
        return memory;
    munmap(memory, size_bytes);
    return first;
}
