#include "trace/format/reader_columns.h"

#include <string.h>

enum { WORD_BYTES = 8, BLOCK_BYTES = 64 };

static inline bool varint_get(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    uint64_t sum = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint64_t byte = *(*at)++;
        sum |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = sum;
            return shift < 63 || byte <= 1;
        }
    }
    return false;
}

bool cursor_varint(struct cursor *cursor, uint64_t *value) {
    return varint_get(&cursor->at, cursor->end, value);
}

bool cursor_section(struct cursor *cursor, struct cursor *section) {
    if (cursor->end - cursor->at < LENGTH_BYTES)
        return false;
    uint64_t size_bytes = fixed_get(cursor->at, LENGTH_BYTES);
    cursor->at += LENGTH_BYTES;
    if (size_bytes > (uint64_t)(cursor->end - cursor->at))
        return false;
    *section = (struct cursor){cursor->at, cursor->at + size_bytes};
    cursor->at = section->end;
    return true;
}

// One bit for each byte of a block, set if a varint ends there.
static inline uint64_t varint_ends(const uint8_t *block) {
    uint64_t ends = 0;
    for (unsigned at = 0; at < BLOCK_BYTES; at += WORD_BYTES) {
        uint64_t top_bits = ~word_at(block + at) & UINT64_C(0x8080808080808080);
        ends |= top_bits * UINT64_C(0x0002040810204081) >> 56 << at;
    }
    return ends;
}

// Of at most 4 bytes.
static inline uint64_t short_varint(const uint8_t *at, unsigned size_bytes) {
    static const uint32_t payloads[] = {0, 0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f};
    uint64_t bits = word_at(at) & payloads[size_bytes];
    bits -= (bits & 0x7f007f00) >> 1;
    return (bits & 0x3fff) | bits >> 16 << 14;
}

static inline bool widen_bytes(const uint8_t *restrict bytes, size_t count,
                               uint64_t *restrict codes) {
    uint8_t seen = 0;
    for (size_t row = 0; row < count; row++) {
        seen |= bytes[row];
        codes[row] = bytes[row];
    }
    return seen < 0x80;
}

// Reads the varints that end in the next block, and gives their count, or 0 if one is wrong. The
// lengths of jittery times can't be predicted, so they are found for all at once, with no branch.
static size_t read_block(struct cursor *data, uint64_t *codes) {
    const uint8_t *block = data->at;
    uint64_t ends = varint_ends(block);
    if (ends == UINT64_MAX) {
        data->at += BLOCK_BYTES;
        return widen_bytes(block, BLOCK_BYTES, codes) ? BLOCK_BYTES : 0;
    }
    size_t count = 0;
    unsigned from = 0;
    for (; ends; ends &= ends - 1) {
        unsigned to = (unsigned)__builtin_ctzll(ends) + 1;
        const uint8_t *at = block + from;
        if (to - from <= 4)
            codes[count] = short_varint(at, to - from);
        else if (!varint_get(&at, block + to, &codes[count]))
            return 0;
        count++;
        from = to;
    }
    data->at += from;
    return count;
}

// The data must be exactly `count` varints.
static bool read_codes(struct cursor data, size_t count, uint64_t *codes) {
    if ((size_t)(data.end - data.at) == count)
        return widen_bytes(data.at, count, codes);
    size_t row = 0;
    while (data.end - data.at >= BLOCK_BYTES + WORD_BYTES && count - row >= BLOCK_BYTES) {
        size_t got = read_block(&data, codes + row);
        if (!got)
            return false;
        row += got;
    }
    for (; row < count; row++)
        if (!varint_get(&data.at, data.end, &codes[row]))
            return false;
    return data.at == data.end;
}

// Each of these turns the codes into their values, in place.

static void undo_constant(uint64_t *values, size_t rows) {
    const uint64_t value = values[0];
    for (size_t row = 1; row < rows; row++)
        values[row] = value;
}

static void undo_deltas(uint64_t *values, size_t rows) {
    uint64_t previous = 0;
    for (size_t row = 0; row < rows; row++)
        values[row] = previous += unzigzag(values[row]);
}

static void undo_links(uint64_t *values, size_t rows) {
    uint64_t previous = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t code = values[row];
        if (code)
            values[row] = previous += unzigzag(code - (code <= zigzag(0 - previous)));
    }
}

static void undo_gaps(uint64_t *values, const uint64_t *spans, size_t rows) {
    uint64_t end = 0;
    for (size_t row = 0; row < rows; row++) {
        values[row] = end + unzigzag(values[row]);
        end = values[row] + spans[row];
    }
}

void column_hash_keys(struct column_context *context, uint64_t key_fields) {
    if (context->hashed_fields == key_fields)
        return;
    const size_t rows = context->rows;
    uint64_t *hashes = context->hashes;
    memset(hashes, 0, rows * sizeof *hashes);
    for (uint64_t left = key_fields; left; left &= left - 1) {
        const uint64_t *keys = context->numbers[__builtin_ctzll(left)];
        for (size_t row = 0; row < rows; row++)
            hashes[row] = key_fold(hashes[row], keys[row]);
    }
    context->hashed_fields = key_fields;
}

static void undo_keyed(uint64_t *values, struct column_context *context, uint64_t key_fields) {
    column_hash_keys(context, key_fields);
    const size_t rows = context->rows;
    const uint64_t *hashes = context->hashes;
    uint64_t *last = context->last_by_slot;
    memset(last, 0, sizeof context->last_by_slot);
    for (size_t row = 0; row < rows; row++)
        values[row] = last[key_slot(hashes[row])] += unzigzag(values[row]);
}

static bool uses_fit_codec(const struct column *column) {
    if (column->codec == CODEC_GAP)
        return __builtin_popcountll(column->uses) == 1;
    return (column->codec == CODEC_KEYED) == (column->uses != 0);
}

bool column_decode_numbers(const struct column *column, struct column_context *context,
                           uint64_t *values) {
    const size_t rows = context->rows;
    if (column->codec == CODEC_FORECAST)
        return column_decode_forecast(column, context, values);
    if (!uses_fit_codec(column) ||
        !read_codes(column->data, column->codec == CODEC_CONSTANT ? 1 : rows, values))
        return false;
    switch (column->codec) {
    case CODEC_CONSTANT:
        undo_constant(values, rows);
        return true;
    case CODEC_PLAIN:
        return true;
    case CODEC_DELTA:
        undo_deltas(values, rows);
        return true;
    case CODEC_LINK:
        undo_links(values, rows);
        return true;
    case CODEC_GAP:
        undo_gaps(values, context->numbers[__builtin_ctzll(column->uses)], rows);
        return true;
    case CODEC_KEYED:
        undo_keyed(values, context, column->uses);
        return true;
    default:
        return false;
    }
}

bool column_decode_texts(const struct column *column, size_t rows, struct text *texts) {
    if (column->codec != CODEC_TEXT || column->uses)
        return false;
    struct cursor data = column->data;
    uint64_t total_bytes = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t size_bytes;
        if (!cursor_varint(&data, &size_bytes) || size_bytes > CHUNK_RAW_LIMIT)
            return false;
        texts[row].size = (uint32_t)size_bytes;
        total_bytes += size_bytes;
    }
    if (total_bytes != (uint64_t)(data.end - data.at))
        return false;
    for (size_t row = 0; row < rows; row++) {
        texts[row].data = (const char *)data.at;
        data.at += texts[row].size;
    }
    return true;
}
