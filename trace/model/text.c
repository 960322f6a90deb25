#include "trace/model/text.h"

#include "trace/common/secrets.h"

#include <stdio.h>
#include <string.h>

struct text text_of(const char *string) {
    return (struct text){string, string ? (uint32_t)strlen(string) : 0};
}

int text_compare(struct text a, struct text b) {
    size_t shared = lesser(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : order_of(a.size, b.size);
}

bool text_equal(struct text a, struct text b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

bool text_is(struct text text, const char *string) {
    return text_equal(text, text_of(string));
}

bool text_holds(struct text text, const char *part) {
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

bool text_ends_with(struct text text, const char *suffix) {
    size_t size = strlen(suffix);
    return size <= text.size && (!size || memcmp(text.data + text.size - size, suffix, size) == 0);
}

struct maybe text_number(struct text text) {
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned char)text.data[i] - (unsigned)'0';
        if (digit > 9 || value > (UINT64_MAX - digit) / 10)
            return (struct maybe){0};
        value = value * 10 + digit;
    }
    return known_if(text.size > 0, value);
}

size_t text_character(const char *data, size_t size_bytes, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size_bytes)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool text_character_acts(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c ||
           (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2060 && code <= 0x2069) || code == 0xfeff;
}

char *text_printable(struct text text) {
    char *result = heap_zeroed((size_t)text.size + 1, 4), *out = result;
    for (size_t at = 0; at < text.size;) {
        uint32_t code;
        size_t length = text_character(text.data + at, text.size - at, &code);
        if (length && !text_character_acts(code)) {
            out = mempcpy(out, text.data + at, length);
            at += length;
        } else {
            out += snprintf(out, 5, "\\x%02x", (unsigned char)text.data[at++]);
        }
    }
    return result;
}

size_t text_cut(const char *printable, size_t limit_bytes) {
    size_t length = strnlen(printable, limit_bytes);
    while (length && (printable[length] & 0xc0) == 0x80)
        length--;
    return length;
}

struct text text_masked(struct text text) {
    size_t capacity = SECRETS_ROOM((size_t)text.size);
    char *masked = heap_zeroed(capacity, 1);
    return (struct text){masked, (uint32_t)secrets_mask(text.data, text.size, masked, capacity)};
}
