#include "trace/import/input/unicode.h"

enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, UNITS_BYTES = 1 << 14 };

static uint32_t unit_at(struct encoding encoding, const char *data) {
    uint32_t unit = 0;
    for (unsigned i = 0; i < encoding.unit_bytes; i++)
        unit =
            unit << 8 | (unsigned char)data[encoding.big_endian ? i : encoding.unit_bytes - 1 - i];
    return unit;
}

static struct encoding encoding_of(struct text head) {
    static const struct encoding wide[] = {
        {4, 0, false}, {4, 0, true}, {2, 0, false}, {2, 0, true}};
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        struct encoding encoding = wide[i];
        uint32_t first = head.size >= encoding.unit_bytes ? unit_at(encoding, head.data) : 0;
        encoding.mark_bytes = first == BYTE_ORDER_MARK ? encoding.unit_bytes : 0;
        if (encoding.mark_bytes || (first && first < 0x80))
            return encoding;
    }
    bool marked = head.size >= 3 && text_is((struct text){head.data, 3}, "\xef\xbb\xbf");
    return (struct encoding){.unit_bytes = 1, .mark_bytes = marked ? 3 : 0};
}

uint32_t unicode_first(struct text head) {
    struct encoding encoding = encoding_of(head);
    for (size_t at = encoding.mark_bytes; at + encoding.unit_bytes <= head.size;
         at += encoding.unit_bytes) {
        uint32_t unit = unit_at(encoding, head.data + at);
        if (unit != ' ' && unit != '\t' && unit != '\r' && unit != '\n')
            return unit;
    }
    return 0;
}

struct unicode unicode_open(struct input *input) {
    struct unicode unicode = {.input = input, .encoding = encoding_of(input_head(input))};
    char mark[4];
    input_read(input, mark, unicode.encoding.mark_bytes);
    return unicode;
}

char *unicode_put(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (code > 0x10ffff || unicode_is_high(code) || unicode_is_low(code))
        code = REPLACEMENT;
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static char *put_unit(struct unicode *unicode, char *out, uint32_t unit) {
    uint32_t high = unicode->high_surrogate;
    unicode->high_surrogate = unicode_is_high(unit) ? unit : 0;
    if (high && unicode_is_low(unit))
        return unicode_put(out, unicode_join(high, unit));
    if (high)
        out = unicode_put(out, high);
    return unicode->high_surrogate ? out : unicode_put(out, unit);
}

size_t unicode_read(struct unicode *unicode, char *buffer, size_t size_bytes) {
    struct encoding encoding = unicode->encoding;
    if (encoding.unit_bytes == 1)
        return input_read(unicode->input, buffer, size_bytes);
    char units[UNITS_BYTES], *out = buffer;
    size_t got = input_read(unicode->input, units, lesser(sizeof units, size_bytes / 8 * 4));
    for (size_t at = 0; at + encoding.unit_bytes <= got; at += encoding.unit_bytes)
        out = put_unit(unicode, out, unit_at(encoding, units + at));
    return (size_t)(out - buffer);
}
