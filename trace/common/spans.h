// The grammar of step, time and rank lists: `10-14`, `10+5`, `10+5/1000`, `7`, `100-`, `+5`, and
// commas between them. Pure functions; any thread.
#ifndef GPUSHIM_COMMON_SPANS_H
#define GPUSHIM_COMMON_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPAN_FOREVER UINT64_MAX
enum { SPANS_LIMIT = 64 };

// [first, first + length), again every `period` unless that is 0. For `100-`, the sum is
// SPAN_FOREVER.
struct span {
    uint64_t first, length, period;
    bool relative; // `+5`: counted from the moment of asking, which for a setting is 0
};

struct spans {
    size_t count;
    struct span items[SPANS_LIMIT];
};

// Counts are inclusive (`10-14` has 5); times are nanoseconds, and `1s-2s` lasts one second.
enum span_unit { SPAN_COUNTS, SPAN_TIMES };

// NULL on success, else what is wrong, as a constant string; `spans` is then as it was.
const char *spans_parse(const char *text, enum span_unit unit, struct spans *spans);

bool spans_contain(const struct spans *spans, uint64_t point);

// The least point at or after `point` that is inside, or SPAN_FOREVER.
uint64_t spans_next_inside(const struct spans *spans, uint64_t point);

// The least point after `point` at which some span starts or ends, or SPAN_FOREVER.
uint64_t spans_next_edge(const struct spans *spans, uint64_t point);

#endif
