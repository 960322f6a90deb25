#include "tests/unit/unit.h"
#include "trace/common/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef const char *parser(const char *text, uint64_t *value);

static void good(parser *parse, const char *text, uint64_t expected) {
    uint64_t value = 0;
    const char *problem = parse(text, &value);
    if (problem || value != expected)
        fail_msg("'%s' gave %" PRIu64 " (%s)", text, value, problem ? problem : "no error");
}

static void bad(parser *parse, const char *text, const char *cause) {
    uint64_t value = 77;
    const char *problem = parse(text, &value);
    if (!problem || !strstr(problem, cause) || value != 77)
        fail_msg("'%s' gave %" PRIu64 " (%s)", text, value, problem ? problem : "no error");
}

static void sizes_are_binary_in_any_case_and_spacing(void **state) {
    (void)state;
    good(units_parse_size, "4096", 4096);
    good(units_parse_size, "4096 B", 4096);
    good(units_parse_size, "512k", 524288);
    good(units_parse_size, "64M", 67108864);
    good(units_parse_size, "1.5GiB", 1610612736);
    good(units_parse_size, "2 gb", 2147483648);
    good(units_parse_size, "\t1 T i B ", 1099511627776);
    good(units_parse_size, ".5k", 512);
    good(units_parse_size, "0.1k", 102);
    good(units_parse_size, "010", 10);
}

static void times_take_every_unit(void **state) {
    (void)state;
    good(units_parse_time, "7ns", 7);
    good(units_parse_time, "7us", 7000);
    good(units_parse_time, "7 MS", 7000000);
    good(units_parse_time, "0.3s", 300000000);
    good(units_parse_time, "1M", 60000000000);
    good(units_parse_time, "1.5h", 5400000000000);
    good(units_parse_time, "0", 0);
    good(units_parse_time, "0.99999999999999999999999999999999s", 999999999);
}

static void bad_values_name_their_cause(void **state) {
    (void)state;
    bad(units_parse_size, "", "missing");
    bad(units_parse_size, "k", "missing");
    bad(units_parse_size, "-1M", "negative");
    bad(units_parse_size, "1x", "unit");
    bad(units_parse_size, "1kbb", "unit");
    bad(units_parse_size, "1e6", "unit");
    bad(units_parse_size, "0x10", "unit");
    bad(units_parse_size, "1.5", "split");
    bad(units_parse_size, "1 0M", "space");
    bad(units_parse_size, "1,5M", "more");
    bad(units_parse_size, "1.2.3M", "split");
    bad(units_parse_time, "500", "unit");
    bad(units_parse_time, "0.5", "unit");
    bad(units_parse_time, "5sec", "unit");
    bad(units_parse_time, "1m30s", "more");
    bad(units_parse_time, "1.5ns", "split");
    bad(units_parse_count, "1k", "unit");
    bad(units_parse_count, "1.5", "whole");
}

static void overflow_is_refused_exactly_at_the_limit(void **state) {
    (void)state;
    good(units_parse_count, "9223372036854775807", UNITS_LIMIT);
    bad(units_parse_count, "9223372036854775808", "too large");
    bad(units_parse_count, "18446744073709551617", "too large");
    good(units_parse_time, "9223372036.854775807s", UNITS_LIMIT);
    bad(units_parse_time, "9223372036.854775808s", "too large");
    good(units_parse_size, "8388607T", UINT64_C(8388607) << 40);
    bad(units_parse_size, "8388608T", "too large");
    bad(units_parse_size, "16777217T", "too large");
}

static void random_fractions_are_exact(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 50000; round++) {
        uint64_t millionths = random_below(&seed, 4000000000);
        char text[64];
        int length = snprintf(text, sizeof text, "%" PRIu64 ".%06" PRIu64 "G", millionths / 1000000,
                              millionths % 1000000);
        good(units_parse_size, text, (millionths << 30) / 1000000);
        text[length - 1] = 'h';
        good(units_parse_time, text, millionths * 3600000);
    }
}

UNIT_MAIN(cmocka_unit_test(sizes_are_binary_in_any_case_and_spacing),
          cmocka_unit_test(times_take_every_unit), cmocka_unit_test(bad_values_name_their_cause),
          cmocka_unit_test(overflow_is_refused_exactly_at_the_limit),
          cmocka_unit_test(random_fractions_are_exact))
