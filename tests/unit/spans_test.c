#include "tests/unit/unit.h"
#include "trace/common/spans.h"

#include <stdio.h>
#include <string.h>

#define SECOND UINT64_C(1000000000)

static struct spans parsed(const char *text, enum span_unit unit) {
    struct spans spans = {0};
    const char *problem = spans_parse(text, unit, &spans);
    if (problem)
        fail_msg("'%s': %s", text, problem);
    return spans;
}

static void is_span(const char *text, enum span_unit unit, struct span expected) {
    struct spans spans = parsed(text, unit);
    assert_int_equal(spans.count, 1);
    assert_int_equal(spans.items[0].first, expected.first);
    assert_int_equal(spans.items[0].length, expected.length);
    assert_int_equal(spans.items[0].period, expected.period);
    assert_int_equal(spans.items[0].relative, expected.relative);
}

static void is_refused(const char *text, enum span_unit unit, const char *cause) {
    struct spans spans = parsed("3", SPAN_COUNTS);
    const char *problem = spans_parse(text, unit, &spans);
    if (!problem || !strstr(problem, cause))
        fail_msg("'%s': %s", text, problem ? problem : "accepted");
    assert_int_equal(spans.count, 1);
    assert_int_equal(spans.items[0].first, 3);
}

static void counts_take_every_form(void **state) {
    (void)state;
    is_span("10-14", SPAN_COUNTS, (struct span){10, 5, 0, false});
    is_span("10+5", SPAN_COUNTS, (struct span){10, 5, 0, false});
    is_span(" 10 + 5 / 1000 ", SPAN_COUNTS, (struct span){10, 5, 1000, false});
    is_span("10-14/5", SPAN_COUNTS, (struct span){10, 5, 5, false});
    is_span("7", SPAN_COUNTS, (struct span){7, 1, 0, false});
    is_span("0-0", SPAN_COUNTS, (struct span){0, 1, 0, false});
    is_span("100-", SPAN_COUNTS, (struct span){100, SPAN_FOREVER - 100, 0, false});
    is_span("+5", SPAN_COUNTS, (struct span){0, 5, 0, true});
    assert_int_equal(parsed("100-, 7,+5 ,1+1/9", SPAN_COUNTS).count, 4);
}

static void times_leave_their_end_out(void **state) {
    (void)state;
    is_span("1s-2s", SPAN_TIMES, (struct span){SECOND, SECOND, 0, false});
    is_span("0+1.5S", SPAN_TIMES, (struct span){0, SECOND * 3 / 2, 0, false});
    is_span("1m+2s/10m", SPAN_TIMES, (struct span){60 * SECOND, 2 * SECOND, 600 * SECOND, false});
    is_span("1ns-", SPAN_TIMES, (struct span){1, SPAN_FOREVER - 1, 0, false});
    is_span("+5s", SPAN_TIMES, (struct span){0, 5 * SECOND, 0, true});
}

static void bad_lists_name_their_cause_and_change_nothing(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "missing"},      {"1,", "missing"},    {",1", "missing"},
        {"1,,2", "missing"},  {"1+", "missing"},    {"1+2/", "missing"},
        {"-5", "negative"},   {"14-10", "before"},  {"10+0", "empty"},
        {"10+5/4", "period"}, {"10+5/0", "period"}, {"10-/5", "period"},
        {"1-2-3", "comma"},   {"1;2", "comma"},     {"10 14", "space"},
        {"5s", "unit"},       {"1.5", "whole"},     {"1,99999999999999999999", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        is_refused(cases[i][0], SPAN_COUNTS, cases[i][1]);
    is_refused("30+5s", SPAN_TIMES, "unit");
    is_refused("30s", SPAN_TIMES, "length");
    is_refused("1s-1s", SPAN_TIMES, "empty");
}

static void a_list_is_limited(void **state) {
    (void)state;
    char text[2 * SPANS_LIMIT + 2] = "1", *end = text + 1;
    for (int i = 1; i < SPANS_LIMIT; i++)
        end = stpcpy(end, ",1");
    assert_int_equal(parsed(text, SPAN_COUNTS).count, SPANS_LIMIT);
    stpcpy(end, ",1");
    is_refused(text, SPAN_COUNTS, "at most");
}

static void nothing_wraps_near_the_end_of_time(void **state) {
    (void)state;
    struct spans open = parsed("100-", SPAN_COUNTS);
    assert_true(spans_contain(&open, SPAN_FOREVER - 1));
    assert_int_equal(spans_next_edge(&open, 100), SPAN_FOREVER);
    struct spans rare = parsed("5+1/9223372036854775807", SPAN_COUNTS);
    assert_int_equal(spans_next_inside(&rare, 6), (uint64_t)INT64_MAX + 5);
    assert_int_equal(spans_next_inside(&rare, (uint64_t)INT64_MAX + 6), SPAN_FOREVER);
    struct spans none = {0};
    assert_false(spans_contain(&none, 0));
    assert_int_equal(spans_next_inside(&none, 0), SPAN_FOREVER);
}

enum { ASKED = 200, PAINTED = 400 };

static uint64_t first_painted(const bool *painted, uint64_t from) {
    while (from < PAINTED && !painted[from])
        from++;
    return from < PAINTED ? from : SPAN_FOREVER;
}

static int paint_random_span(uint64_t *seed, bool *inside, bool *edge, char *text) {
    unsigned first = random_below(seed, 100), length = 1 + random_below(seed, 10);
    unsigned period = random_below(seed, 2) ? length + random_below(seed, 40) : 0;
    for (unsigned start = first; start + length < PAINTED; start += period ? period : PAINTED) {
        memset(inside + start, true, length);
        edge[start] = edge[start + length] = true;
    }
    return period ? sprintf(text, ",%u+%u/%u", first, length, period)
                  : sprintf(text, ",%u-%u", first, first + length - 1);
}

static void queries_agree_with_painting_each_point(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < 2000; round++) {
        bool inside[PAINTED] = {0}, edge[PAINTED] = {0};
        char text[128] = "", *end = text;
        for (uint64_t left = 1 + random_below(&seed, 4); left; left--)
            end += paint_random_span(&seed, inside, edge, end);
        struct spans spans = parsed(text + 1, SPAN_COUNTS);
        for (uint64_t point = 0; point < ASKED; point++) {
            assert_int_equal(spans_contain(&spans, point), inside[point]);
            assert_int_equal(spans_next_inside(&spans, point), first_painted(inside, point));
            assert_int_equal(spans_next_edge(&spans, point), first_painted(edge, point + 1));
        }
    }
}

UNIT_MAIN(cmocka_unit_test(counts_take_every_form), cmocka_unit_test(times_leave_their_end_out),
          cmocka_unit_test(bad_lists_name_their_cause_and_change_nothing),
          cmocka_unit_test(a_list_is_limited), cmocka_unit_test(nothing_wraps_near_the_end_of_time),
          cmocka_unit_test(queries_agree_with_painting_each_point))
