#include "trace/model/pairs.h"

#include <string.h>

enum { MOST_PEELS = 4 };

static size_t run_end(const struct pair *items, size_t count, size_t at) {
    if (at == count)
        return at;
    while (at + 1 < count && items[at].key <= items[at + 1].key)
        at++;
    return at + 1;
}

// `to` may lie so that it ends where `right` does.
static void merge(const struct pair *left, size_t left_count, const struct pair *right,
                  size_t right_count, struct pair *to) {
    const struct pair *left_end = left + left_count, *right_end = right + right_count;
    while (left < left_end && right < right_end)
        *to++ = right->key < left->key ? *right++ : *left++;
    while (left < left_end)
        *to++ = *left++;
    while (right < right_end)
        *to++ = *right++;
}

static void merge_runs(struct pair *items, struct pair *scratch, size_t count) {
    struct pair *from = items, *to = scratch;
    while (run_end(from, count, 0) < count) {
        for (size_t at = 0; at < count;) {
            size_t middle = run_end(from, count, at), end = run_end(from, count, middle);
            merge(from + at, middle - at, from + middle, end - middle, to + at);
            at = end;
        }
        struct pair *merged = to;
        to = from;
        from = merged;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

// Moves the pairs that are below an earlier one to the back, and the others to `rising`, whose
// count it gives.
static size_t peel(struct pair *items, size_t count, struct pair *rising) {
    size_t risen = 0, fallen = 0;
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].key < highest) {
            items[fallen++] = items[i];
        } else {
            highest = items[i].key;
            rising[risen++] = items[i];
        }
    }
    memmove(items + risen, items, fallen * sizeof *items);
    return risen;
}

// However finely a few streams are interleaved, each peel takes off one of them.
void pairs_sort(pair_list *pairs, pair_list *scratch) {
    struct pair *items = pairs->items;
    size_t count = pairs->count, starts[MOST_PEELS + 1] = {0}, peels = 0;
    for (; peels < MOST_PEELS && run_end(items, count, starts[peels]) < count; peels++) {
        size_t at = starts[peels];
        LIST_WIDEN(*scratch, count);
        starts[peels + 1] = at + peel(items + at, count - at, scratch->items + at);
    }
    if (peels == MOST_PEELS)
        merge_runs(items + starts[peels], scratch->items + starts[peels], count - starts[peels]);
    while (peels--) {
        size_t at = starts[peels], rest = starts[peels + 1];
        merge(scratch->items + at, rest - at, items + rest, count - rest, items + at);
    }
}

void pairs_sort_once(pair_list *pairs) {
    pair_list scratch = {0};
    pairs_sort(pairs, &scratch);
    free(scratch.items);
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
