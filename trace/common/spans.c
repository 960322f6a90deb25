#include "trace/common/spans.h"

#include "trace/common/scan.h"
#include "trace/common/units.h"

static const char *scan_point(const char **text, enum span_unit unit, uint64_t *point) {
    return unit == SPAN_TIMES ? units_scan_time(text, point) : units_scan_count(text, point);
}

static bool at_span_end(const char *text) {
    return scan_at_end(text) || scan_word(&text, ",") || scan_word(&text, "/");
}

// What follows the `-`.
static const char *scan_last(const char **text, enum span_unit unit, struct span *span) {
    if (at_span_end(*text)) {
        span->length = SPAN_FOREVER - span->first;
        return NULL;
    }
    uint64_t last;
    const char *problem = scan_point(text, unit, &last);
    if (problem)
        return problem;
    if (last < span->first)
        return "a range ends before it starts";
    span->length = last - span->first + (unit == SPAN_COUNTS);
    return NULL;
}

static const char *scan_extent(const char **text, enum span_unit unit, struct span *span) {
    span->relative = scan_word(text, "+");
    if (span->relative)
        return scan_point(text, unit, &span->length);
    const char *problem = scan_point(text, unit, &span->first);
    if (problem)
        return problem;
    if (scan_word(text, "+"))
        return scan_point(text, unit, &span->length);
    if (scan_word(text, "-"))
        return scan_last(text, unit, span);
    span->length = 1;
    return unit == SPAN_TIMES ? "a time needs a length (+5s) or an end (-40s) after it" : NULL;
}

static const char *scan_span(const char **text, enum span_unit unit, struct span *span) {
    const char *problem = scan_extent(text, unit, span);
    if (problem)
        return problem;
    if (span->length == 0)
        return "a range is empty";
    if (!scan_word(text, "/"))
        return NULL;
    problem = scan_point(text, unit, &span->period);
    if (problem)
        return problem;
    return span->period < span->length ? "a range is longer than its period" : NULL;
}

// With `spans` NULL, it only checks.
static const char *scan_list(const char *text, enum span_unit unit, struct spans *spans) {
    _Static_assert(SPANS_LIMIT == 64, "the message below names the limit");
    size_t count = 0;
    do {
        struct span span = {0};
        const char *problem = scan_span(&text, unit, &span);
        if (problem)
            return problem;
        if (++count > SPANS_LIMIT)
            return "a list holds at most 64 ranges";
        if (spans) {
            spans->items[count - 1] = span;
            spans->count = count;
        }
    } while (scan_word(&text, ","));
    return scan_at_end(text) ? NULL : "only a comma can follow a range";
}

const char *spans_parse(const char *text, enum span_unit unit, struct spans *spans) {
    const char *problem = scan_list(text, unit, NULL);
    return problem ? problem : scan_list(text, unit, spans);
}

static uint64_t add_or_forever(uint64_t a, uint64_t b) {
    return b > SPAN_FOREVER - a ? SPAN_FOREVER : a + b;
}

// How far `point`, which is not before the span, is past the span's latest start.
static uint64_t phase_of(const struct span *span, uint64_t point) {
    return span->period ? (point - span->first) % span->period : point - span->first;
}

static bool span_contains(const struct span *span, uint64_t point) {
    return point >= span->first && phase_of(span, point) < span->length;
}

static uint64_t span_next_edge(const struct span *span, uint64_t point) {
    if (point < span->first)
        return span->first;
    uint64_t phase = phase_of(span, point);
    if (phase < span->length)
        return add_or_forever(point, span->length - phase);
    return span->period ? add_or_forever(point, span->period - phase) : SPAN_FOREVER;
}

bool spans_contain(const struct spans *spans, uint64_t point) {
    for (size_t i = 0; i < spans->count; i++)
        if (span_contains(&spans->items[i], point))
            return true;
    return false;
}

uint64_t spans_next_inside(const struct spans *spans, uint64_t point) {
    return spans_contain(spans, point) ? point : spans_next_edge(spans, point);
}

uint64_t spans_next_edge(const struct spans *spans, uint64_t point) {
    uint64_t least = SPAN_FOREVER;
    for (size_t i = 0; i < spans->count; i++) {
        uint64_t edge = span_next_edge(&spans->items[i], point);
        least = edge < least ? edge : least;
    }
    return least;
}
