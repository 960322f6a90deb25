#include "trace/common/units.h"

#include "trace/common/scan.h"

#include <stddef.h>

struct unit {
    const char *name;
    uint64_t factor;
};

struct quantity {
    const struct unit *units; // ended by a NULL name
    const char *bad_unit, *bad_fraction;
    bool needs_unit; // but for zero, which is the same in all
};

#define SIZE_UNITS(letter, shift)                                             \
    {letter, UINT64_C(1) << (shift)}, {letter "b", UINT64_C(1) << (shift)}, { \
        letter "ib", UINT64_C(1) << (shift)                                   \
    }
#define SECOND_NS UINT64_C(1000000000)

static const struct unit count_units[] = {{NULL, 0}};
static const struct unit size_units[] = {
    {"b", 1},  SIZE_UNITS("k", 10), SIZE_UNITS("m", 20), SIZE_UNITS("g", 30), SIZE_UNITS("t", 40),
    {NULL, 0},
};
static const struct unit time_units[] = {
    {"ns", 1},        {"us", 1000},          {"ms", 1000000},
    {"s", SECOND_NS}, {"m", 60 * SECOND_NS}, {"h", 3600 * SECOND_NS},
    {NULL, 0},
};

static const struct quantity counts = {count_units, "a count takes no unit",
                                       "a count must be a whole number", false};
static const struct quantity sizes = {size_units,
                                      "the unit must be k, M, G or T, or none for bytes",
                                      "a byte cannot be split", false};
static const struct quantity times = {time_units, "the unit must be ns, us, ms, s, m or h",
                                      "a nanosecond cannot be split", true};

static const char too_large[] = "the number is too large";

struct decimal {
    uint64_t whole;
    const char *fraction, *end; // the digits after the point
};

static const char *scan_decimal(const char **text, struct decimal *number) {
    const char *at = scan_past_spaces(*text);
    if (!scan_is_digit(at[0]) && !(at[0] == '.' && scan_is_digit(at[1])))
        return at[0] == '-' && scan_is_digit(at[1]) ? "a number cannot be negative"
                                                    : "a number is missing";
    for (number->whole = 0; scan_is_digit(*at); at++) {
        uint64_t digit = (uint64_t)(*at - '0');
        if (number->whole > (UNITS_LIMIT - digit) / 10)
            return too_large;
        number->whole = number->whole * 10 + digit;
    }
    number->fraction = at += at[0] == '.' && scan_is_digit(at[1]);
    while (scan_is_digit(*at))
        at++;
    *text = number->end = at;
    // Read as one number, `10 14` would silently be something that nobody meant.
    return scan_is_digit(*scan_past_spaces(at)) ? "a space splits a number" : NULL;
}

static bool has_fraction(const struct decimal *number) {
    for (const char *at = number->fraction; at < number->end; at++)
        if (*at != '0')
            return true;
    return false;
}

// Rounded down. From the last digit to the first, no step exceeds ten times the factor.
static uint64_t scale_fraction(const struct decimal *number, uint64_t factor) {
    uint64_t part = 0;
    for (const char *at = number->end; at > number->fraction; at--)
        part = (part + (uint64_t)(at[-1] - '0') * factor) / 10;
    return part;
}

// 0 if the text does not start with one of the units.
static uint64_t scan_unit(const char **text, const struct unit *units) {
    for (const struct unit *unit = units; unit->name; unit++) {
        const char *at = *text;
        if (scan_word(&at, unit->name) && !scan_is_letter(*scan_past_spaces(at))) {
            *text = at;
            return unit->factor;
        }
    }
    return 0;
}

static const char *scan_quantity(const char **text, const struct quantity *quantity,
                                 uint64_t *value) {
    const char *at = *text;
    struct decimal number;
    const char *problem = scan_decimal(&at, &number);
    if (problem)
        return problem;
    uint64_t factor = 1;
    if (scan_is_letter(*scan_past_spaces(at)))
        factor = scan_unit(&at, quantity->units);
    else if (quantity->needs_unit && (number.whole || has_fraction(&number)))
        factor = 0;
    if (!factor)
        return quantity->bad_unit;
    if (factor == 1 && has_fraction(&number))
        return quantity->bad_fraction;
    uint64_t part = scale_fraction(&number, factor);
    if (number.whole > (UNITS_LIMIT - part) / factor)
        return too_large;
    *value = number.whole * factor + part;
    *text = at;
    return NULL;
}

static const char *parse_quantity(const char *text, const struct quantity *quantity,
                                  uint64_t *value) {
    uint64_t scanned;
    const char *problem = scan_quantity(&text, quantity, &scanned);
    if (problem)
        return problem;
    if (!scan_at_end(text))
        return "there is more after the number";
    *value = scanned;
    return NULL;
}

const char *units_parse_count(const char *text, uint64_t *count) {
    return parse_quantity(text, &counts, count);
}

const char *units_parse_size(const char *text, uint64_t *size_bytes) {
    return parse_quantity(text, &sizes, size_bytes);
}

const char *units_parse_time(const char *text, uint64_t *time_ns) {
    return parse_quantity(text, &times, time_ns);
}

const char *units_scan_count(const char **text, uint64_t *count) {
    return scan_quantity(text, &counts, count);
}

const char *units_scan_time(const char **text, uint64_t *time_ns) {
    return scan_quantity(text, &times, time_ns);
}
