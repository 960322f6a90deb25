#include "trace/model/pairs.h"

// After ours, since cmocka makes `fail` a macro.
#include "tests/unit/unit.h"

static int by_key_then_value(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static void interleaved_streams_are_sorted_and_ties_keep_their_order(void **state) {
    (void)state;
    uint64_t seed = 1;
    pair_list pairs = {0}, scratch = {0};
    for (unsigned turn = 0; turn < 2000; turn++) {
        uint64_t keys[12], streams = 1 + turn % COUNT_OF(keys);
        for (size_t i = 0; i < streams; i++)
            keys[i] = random_below(&seed, 200);
        struct pair expected[200];
        size_t count = random_below(&seed, COUNT_OF(expected));
        pairs.count = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t *key = &keys[random_below(&seed, streams)];
            *LIST_ADD(pairs) = expected[i] = (struct pair){*key += random_below(&seed, 3), i};
        }
        qsort(expected, count, sizeof *expected, by_key_then_value);
        pairs_sort(&pairs, &scratch);
        assert_int_equal(pairs.count, count);
        assert_memory_equal(pairs.items, expected, count * sizeof *expected);
    }
    free(pairs.items);
    free(scratch.items);
}

UNIT_MAIN(cmocka_unit_test(interleaved_streams_are_sorted_and_ties_keep_their_order))
