#include "trace/model/windows.h"

// After ours, since cmocka makes `fail` a macro.
#include "tests/unit/unit.h"

enum { MOMENTS = 48, NUMBERS = 3, ROUNDS = 300 };

// `joined[t]`: one interval holds both t and t + 1.
struct painting {
    bool inside[MOMENTS], joined[MOMENTS];
};

static void paint(struct painting *painting, uint64_t from, uint64_t to) {
    for (uint64_t at = from; at < lesser(to, MOMENTS); at++) {
        painting->inside[at] = true;
        painting->joined[at] |= at + 1 < to;
    }
}

static void assert_painted(const pair_list *times, const struct painting *painting) {
    for (size_t i = 0; i < times->count; i++) {
        assert_true(times->items[i].key < times->items[i].value);
        assert_true(!i || times->items[i - 1].value <= times->items[i].key);
    }
    for (uint64_t from = 0; from < MOMENTS; from++) {
        bool any = false, all = painting->inside[from];
        for (uint64_t last = from; last < MOMENTS; all &= painting->joined[last++]) {
            any |= painting->inside[last];
            assert_int_equal(times_meet(times, from, last + 1), any);
            assert_int_equal(times_cover(times, from, last + 1), all);
        }
    }
}

static void tidy_times_agree_with_painting_each_moment(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct painting painting = {0};
        pair_list times = {0};
        for (uint64_t left = random_below(&seed, 10); left; left--) {
            uint64_t from = 2 + random_below(&seed, MOMENTS);
            uint64_t to = from + random_below(&seed, 12) - 2; // some are empty or backwards
            *LIST_ADD(times) = (struct pair){from, to};
            paint(&painting, from, to);
        }
        times_tidy(&times);
        assert_painted(&times, &painting);
        free(times.items);
    }
}

// Each piece is told as it opens, and most again as they close. Returns the number of records.
static size_t make_window(uint64_t *seed, uint32_t number, uint8_t flags,
                          struct record_window *records, struct painting *painting) {
    size_t count = 0;
    for (uint64_t start = 1 + random_below(seed, MOMENTS), next; start < MOMENTS; start = next) {
        uint64_t end = start + 1 + random_below(seed, 6);
        next = end + random_below(seed, 20);
        struct record_window record = {.start_ns = start, .number = number, .flags = flags};
        records[count++] = record;
        if (random_below(seed, 4)) {
            record.end_ns = end;
            records[count++] = record;
        }
        paint(painting, start, record.end_ns ? end : next < MOMENTS ? next : FOREVER);
    }
    return count;
}

static void records_in_any_order_and_repeated_give_the_same_times(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct record_window records[2 * MOMENTS * NUMBERS];
        struct painting all = {0}, with_gpu = {0};
        size_t count = 0;
        for (uint32_t number = 0; number < NUMBERS; number++) {
            bool last = number == NUMBERS - 1;
            with_gpu = all;
            count += make_window(&seed, number, last ? WINDOW_NO_GPU : 0, records + count, &all);
        }
        struct windows windows = {0};
        while (count) {
            struct record_window *record = &records[random_below(&seed, count)];
            windows_add(&windows, record);
            if (random_below(&seed, 3))
                *record = records[--count];
        }
        windows_finish(&windows, UINT8_MAX);
        assert_painted(&windows.times, &all);
        assert_painted(&windows.gpu_times, &with_gpu);
        windows_free(&windows);
    }
}

UNIT_MAIN(cmocka_unit_test(tidy_times_agree_with_painting_each_moment),
          cmocka_unit_test(records_in_any_order_and_repeated_give_the_same_times))
