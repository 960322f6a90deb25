#include "collector/slots.h"

#include <errno.h>
#include <sys/mman.h>

size_t slots_take(slot_word *words, size_t count) {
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

void slots_give(slot_word *words, size_t slot) {
    atomic_fetch_and(&words[slot / 64], ~(UINT64_C(1) << slot % 64));
}

void *slots_map(size_t size_bytes) {
    int saved = errno;
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    // A huge page would turn one touched byte into 2 MB.
    if (memory != MAP_FAILED)
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
    errno = saved;
    return memory == MAP_FAILED ? NULL : memory;
}
