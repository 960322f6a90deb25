#include "trace/common/tally.h"

#include <string.h>

uint64_t tally_bin_middle(size_t bin) {
    size_t doublings = bin >> TALLY_BIN_BITS, shift = doublings ? doublings - 1 : 0;
    return ((uint64_t)(bin - (shift << TALLY_BIN_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

static char *put_varint(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

size_t tally_encode(const uint64_t *counts, size_t length, char *out) {
    char *end = out;
    for (size_t i = 0, next = 0; i < length; i++) {
        if (counts[i]) {
            end = put_varint(put_varint(end, i - next), counts[i]);
            next = i + 1;
        }
    }
    return (size_t)(end - out);
}

static bool take_varint(const char *bytes, size_t size_bytes, size_t *at, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < size_bytes; shift += 7) {
        uint8_t byte = (uint8_t)bytes[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool tally_decode(const char *bytes, size_t size_bytes, uint64_t total, uint64_t *counts,
                  size_t length) {
    memset(counts, 0, length * sizeof *counts);
    for (size_t at = 0, next = 0; at < size_bytes; next++) {
        uint64_t skipped, count;
        if (!take_varint(bytes, size_bytes, &at, &skipped) || skipped >= length - next ||
            !take_varint(bytes, size_bytes, &at, &count) || count > total)
            return false;
        next += skipped;
        counts[next] = count;
        total -= count;
    }
    return total == 0;
}
