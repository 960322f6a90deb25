// Remembers ids by the hashes of what they stand for, and forgets some when a set is full. A small
// table of a thread's own stays in the processor's caches, where a large shared one does not.
// Lock-free; any thread.
#ifndef GPUSHIM_COLLECTOR_MEMOS_H
#define GPUSHIM_COLLECTOR_MEMOS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMO_ID_LIMIT = 1 << 19, MEMO_WAYS = 4, THREAD_MEMO_SETS = 256 };

// A memo is a hash with an id in place of its low bits, some of which have chosen its set.
struct memo_set {
    _Alignas(MEMO_WAYS * sizeof(uint64_t)) _Atomic uint64_t ways[MEMO_WAYS];
};

// 0 if there is none.
static inline uint32_t memos_recall(const struct memo_set *sets, size_t count, uint64_t hash) {
    for (size_t way = 0; way < MEMO_WAYS; way++) {
        uint64_t memo = atomic_load_explicit(&sets[hash % count].ways[way], memory_order_acquire);
        if ((memo ^ hash) < MEMO_ID_LIMIT)
            return memo % MEMO_ID_LIMIT;
    }
    return 0;
}

// Gives the id back, and keeps none that is 0.
static inline uint32_t memos_keep(struct memo_set *sets, size_t count, uint64_t hash, uint32_t id) {
    _Atomic uint64_t *ways = sets[hash % count].ways;
    size_t way = 0;
    while (way < MEMO_WAYS && atomic_load_explicit(&ways[way], memory_order_relaxed))
        way++;
    if (id)
        atomic_store_explicit(&ways[way < MEMO_WAYS ? way : id % MEMO_WAYS],
                              hash - hash % MEMO_ID_LIMIT + id, memory_order_release);
    return id;
}

#endif
