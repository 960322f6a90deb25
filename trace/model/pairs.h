// Lists of pairs of numbers, sorted by the first. Records come as a few interleaved runs that are
// each in order, which a natural merge sorts many times faster than qsort. One thread a list.
#ifndef GPUSHIM_MODEL_PAIRS_H
#define GPUSHIM_MODEL_PAIRS_H

#include "trace/model/heap.h"

#include <stdint.h>

struct pair {
    uint64_t key, value;
};

typedef LIST(struct pair) pair_list;

// Stable. `scratch` is memory to reuse between calls.
void pairs_sort(pair_list *pairs, pair_list *scratch);
// The same, with no memory kept.
void pairs_sort_once(pair_list *pairs);

// The index of the first pair whose key is at least `key`, or the count.
size_t pairs_search(const pair_list *pairs, uint64_t key);

#endif
