#include "trace/import/input/decimal.h"

#include "trace/common/scan.h"

#include <endian.h>
#include <string.h>

enum { SAFE_DIGITS = 19, EXPONENT_LIMIT = 1 << 27 };

// Joins neighbouring digits, then pairs, then fours.
static bool append_eight(uint64_t *value, const char *at) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ ones * '0';
    if ((word | (word + ones * 6)) & ones * 0xf0)
        return false;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *value = *value * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    return true;
}

static bool append(uint64_t *value, unsigned digit) {
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit, value);
}

static bool read_exponent(const char *at, const char *end, int64_t *exponent) {
    if (*at != 'e' && *at != 'E')
        return false;
    bool negative = ++at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    struct maybe size = text_number((struct text){at, (uint32_t)(end - at)});
    *exponent = (negative ? -1 : 1) * (int64_t)lesser(size.value, EXPONENT_LIMIT);
    return size.known;
}

// The first `kept` digits, with zeros after the last, rounded by the next.
static struct maybe rounded(const char *at, const char *end, int64_t kept) {
    uint64_t value = 0;
    for (; at < end && kept >= 0; at++) {
        if (*at == '.')
            continue;
        if (!kept--)
            return known_if(*at < '5' || value < UINT64_MAX, value + (*at >= '5'));
        if (!append(&value, (unsigned)(*at - '0')))
            return (struct maybe){0};
    }
    for (; kept > 0 && value; kept--)
        if (!append(&value, 0))
            return (struct maybe){0};
    return known(value);
}

struct decimal decimal_of(struct text text, int places) {
    if (!text.size)
        return (struct decimal){0};
    bool negative = *text.data == '-';
    const char *start = text.data + negative, *at = start, *end = text.data + text.size;
    uint64_t value = 0;
    int64_t fraction = 0, exponent = 0;
    while (end - at >= 8 && append_eight(&value, at))
        at += 8;
    for (; at < end && scan_is_digit(*at); at++)
        value = value * 10 + (unsigned)(*at - '0');
    int64_t whole = at - start;
    if (at < end && *at == '.')
        for (at++; at < end && scan_is_digit(*at); at++, fraction++)
            value = value * 10 + (unsigned)(*at - '0');
    if (!(whole + fraction) || (at < end && !read_exponent(at, end, &exponent)))
        return (struct decimal){0};
    if (exponent || fraction > places || whole + places > SAFE_DIGITS) {
        struct maybe exact = rounded(start, at, whole + places + exponent);
        return (struct decimal){exact.known, negative && exact.value, exact.value};
    }
    for (; fraction < places; fraction++)
        value *= 10;
    return (struct decimal){true, negative && value, value};
}
