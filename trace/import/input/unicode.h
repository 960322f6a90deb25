// An input's text as UTF-8 with no byte-order mark, whichever Unicode encoding it was saved in. It
// must start with an ASCII character. One thread a reader.
#ifndef GPUSHIM_IMPORT_INPUT_UNICODE_H
#define GPUSHIM_IMPORT_INPUT_UNICODE_H

#include "trace/import/input/input.h"

struct encoding {
    uint8_t unit_bytes, mark_bytes;
    bool big_endian;
};

struct unicode {
    struct input *input;
    struct encoding encoding;
    uint32_t high_surrogate; // of a pair that is half read
};

// The first character that is no white space, or 0.
uint32_t unicode_first(struct text head);

struct unicode unicode_open(struct input *input);

// 0 only at the end. The buffer must hold at least 64 bytes.
size_t unicode_read(struct unicode *unicode, char *buffer, size_t size_bytes);

// Writes at most 4 bytes, and returns their end. Half a surrogate pair becomes U+FFFD.
char *unicode_put(char *out, uint32_t code);

static inline bool unicode_is_high(uint32_t unit) {
    return unit >> 10 == 0xd800 >> 10;
}

static inline bool unicode_is_low(uint32_t unit) {
    return unit >> 10 == 0xdc00 >> 10;
}

static inline uint32_t unicode_join(uint32_t high, uint32_t low) {
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

#endif
