#include "trace/model/pairs.h"

static size_t run_end(const pair_list *pairs, size_t at) {
    if (at == pairs->count)
        return at;
    while (at + 1 < pairs->count && pairs->items[at].key <= pairs->items[at + 1].key)
        at++;
    return at + 1;
}

static void merge(const struct pair *from, size_t left, size_t middle, size_t end,
                  struct pair *to) {
    size_t out = left, right = middle;
    while (left < middle && right < end)
        to[out++] = from[right].key < from[left].key ? from[right++] : from[left++];
    while (left < middle)
        to[out++] = from[left++];
    while (right < end)
        to[out++] = from[right++];
}

void pairs_sort(pair_list *pairs, pair_list *scratch) {
    while (run_end(pairs, 0) < pairs->count) {
        LIST_RESERVE(*scratch, pairs->count);
        for (size_t at = 0; at < pairs->count;) {
            size_t middle = run_end(pairs, at), end = run_end(pairs, middle);
            merge(pairs->items, at, middle, end, scratch->items);
            at = end;
        }
        pair_list merged = {scratch->items, pairs->count, scratch->capacity};
        *scratch = *pairs;
        *pairs = merged;
    }
}

size_t pairs_search(const pair_list *pairs, uint64_t key) {
    size_t low = 0, high = pairs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pairs->items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
