#include "collector/stacks/python_code.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/names.h"
#include "collector/stacks/mix.h"

enum { SHORT_TABLE_BYTES = 32 };

struct characters {
    const char *data;
    size_t count, width;
};

static struct characters characters_of(const struct python_layout *layout, const char *str) {
    unsigned flags = (uint8_t)str[STR_STATE];
    const char *data = !(flags & STR_COMPACT) ? pointer_at(str, layout->other_data)
                       : flags & STR_ASCII    ? str + layout->ascii_data
                                              : str + layout->other_data;
    size_t width = flags >> 2 & 7;
    bool readable = data && (width == 1 || width == 2 || width == 4);
    return (struct characters){data, readable ? (size_t)long_at(str, OBJECT_LENGTH) : 0, width};
}

// Most have been hashed already, as all that are interned have.
static uint64_t hash_of_str(const struct python_layout *layout, const char *str) {
    int64_t hash = long_at(str, STR_HASH);
    if (hash != -1)
        return (uint64_t)hash;
    struct characters text = characters_of(layout, str);
    return XXH3_64bits(text.data, text.count * text.width);
}

static uint64_t hash_of_table(struct line_tables *tables, const char *data, size_t size) {
    if (size <= SHORT_TABLE_BYTES || size > LINE_TABLES_BYTES / 8)
        return XXH3_64bits(data, size);
    struct kept_line_table *kept = &tables->kept[mix(0, (uintptr_t)data) % LINE_TABLES_KEPT];
    if (kept->size_bytes == size && !memcmp(tables->copies + kept->offset, data, size))
        return kept->hash;
    if (tables->used_bytes + size > LINE_TABLES_BYTES) {
        memset(tables->kept, 0, sizeof tables->kept);
        tables->used_bytes = 0;
    }
    *kept = (struct kept_line_table){XXH3_64bits(data, size), (uint32_t)tables->used_bytes,
                                     (uint32_t)size};
    memcpy(tables->copies + kept->offset, data, size);
    tables->used_bytes += size;
    return kept->hash;
}

uint64_t python_code_hash(const struct python_layout *layout, const char *code,
                          struct line_tables *tables) {
    const char *table = pointer_at(code, layout->line_table);
    uint64_t hash =
        hash_of_table(tables, table + BYTES_DATA, (size_t)long_at(table, OBJECT_LENGTH));
    hash = mix(hash, hash_of_str(layout, pointer_at(code, layout->file)));
    hash = mix(hash, hash_of_str(layout, pointer_at(code, layout->name)));
    return mix(hash, (uint32_t)int_at(code, layout->first_line));
}

// A byte of a path that was not UTF-8 is kept by Python as a lone surrogate.
static char *put_character(char *out, uint32_t code) {
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
        *out = (char)code;
        return out + 1;
    }
    unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> more | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

uint32_t python_code_text(const struct python_layout *layout, const char *str,
                          char scratch[PYTHON_TEXT_BYTES]) {
    struct characters text = characters_of(layout, str);
    if (str[STR_STATE] & STR_ASCII && text.count && text.count < PYTHON_TEXT_BYTES)
        return names_intern(text.data, NAME_OF_LABEL);
    char *out = scratch;
    for (size_t i = 0; i < text.count && out + 4 < scratch + PYTHON_TEXT_BYTES; i++) {
        uint32_t code = 0;
        memcpy(&code, text.data + i * text.width, text.width);
        out = put_character(out, code);
    }
    *out = '\0';
    return names_intern(scratch, NAME_OF_LABEL);
}

struct bytes {
    const uint8_t *at, *end;
};

// Up to 3.10: pairs of a length in bytes and a change of line.
static int64_t line_in_pairs(struct bytes table, int64_t line, int64_t instruction) {
    enum { NO_LINE = 0x80 };
    for (int64_t left = 2 * instruction; table.at + 2 <= table.end; table.at += 2) {
        line += table.at[1] == NO_LINE ? 0 : (int8_t)table.at[1];
        left -= table.at[0];
        if (left < 0)
            return table.at[1] == NO_LINE ? 0 : line;
    }
    return 0;
}

// Six bits a byte, lowest first, with the sign in the lowest of all.
static int64_t signed_number(struct bytes table) {
    uint64_t number = 0;
    for (unsigned shift = 0; table.at < table.end && shift < 36; shift += 6) {
        number |= (uint64_t)(*table.at & 63) << shift;
        if (!(*table.at++ & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

// From 3.11: only an entry's first byte has the top bit, with its form and its length.
static int64_t line_in_entries(struct bytes table, int64_t line, int64_t instruction) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    while (table.at < table.end) {
        unsigned first = *table.at++, form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_number(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        instruction -= (first & 7) + 1;
        if (instruction < 0)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_code_line(const struct python_layout *layout, const char *code,
                          int32_t instruction) {
    const char *object = pointer_at(code, layout->line_table);
    const uint8_t *data = (const uint8_t *)object + BYTES_DATA;
    struct bytes table = {data, data + long_at(object, OBJECT_LENGTH)};
    int64_t line = int_at(code, layout->first_line);
    if (instruction >= 0)
        line = (layout->minor == 10 ? line_in_pairs : line_in_entries)(table, line, instruction);
    return line > 0 ? (uint32_t)line : 0;
}
