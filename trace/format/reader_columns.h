// Decodes single columns, trusting none of their bytes. Private to trace/format. Each object
// belongs to one thread.
#ifndef GPUSHIM_FORMAT_READER_COLUMNS_H
#define GPUSHIM_FORMAT_READER_COLUMNS_H

#include "trace/format/forecast.h"
#include "trace/format/schema.h"

#include <endian.h>
#include <string.h>

static inline uint64_t word_at(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

// Bytes that are yet to be read. The readers below return false if those are too few or wrong.
struct cursor {
    const uint8_t *at, *end;
};

bool cursor_varint(struct cursor *cursor, uint64_t *value);

// Takes a length and that many bytes.
bool cursor_section(struct cursor *cursor, struct cursor *section);

struct column {
    uint64_t field, codec, uses;
    struct cursor data;
};

// What the columns of one table share.
struct column_context {
    size_t rows;
    uint64_t *numbers[FIELDS_LIMIT]; // the decoded ones, by field
    uint64_t *hashes;                // scratch, one a row
    uint64_t hashed_fields;          // the keys that `hashes` holds; 0 at first
    uint64_t last_by_slot[KEY_SLOTS];
    struct forecasts forecasts;
};

// Every field that the column uses must be in context->numbers.
bool column_decode_numbers(const struct column *column, struct column_context *context,
                           uint64_t *values);

// Parts of that: the first fills context->hashes, and the second is for CODEC_FORECAST.
void column_hash_keys(struct column_context *context, uint64_t key_fields);
bool column_decode_forecast(const struct column *column, struct column_context *context,
                            uint64_t *values);

// The texts point into the column's bytes.
bool column_decode_texts(const struct column *column, size_t rows, struct text *texts);

#endif
