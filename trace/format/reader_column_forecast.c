#include "trace/format/forecast.h"
#include "trace/format/reader_columns.h"

#include <string.h>

// Reading past the end gives zeros, and shows in `used_bits`.
struct bit_source {
    const uint8_t *data;
    size_t size_bytes, used_bits;
};

// At most 32 bits.
static inline uint64_t take_bits(struct bit_source *source, unsigned count) {
    size_t at = source->used_bits / 8;
    uint64_t word = 0;
    if (at + sizeof word <= source->size_bytes)
        word = word_at(source->data + at);
    else if (at < source->size_bytes)
        word = fixed_get(source->data + at, source->size_bytes - at);
    word >>= source->used_bits % 8;
    source->used_bits += count;
    return word & ((UINT64_C(1) << count) - 1);
}

static inline uint64_t take_code(struct bit_source *source, unsigned size_class) {
    if (size_class == WIDE_CLASS) {
        uint64_t low = take_bits(source, 32);
        return low | take_bits(source, 32) << 32;
    }
    unsigned count = size_class / 2 - (size_class >= 2);
    return (uint64_t)(size_class - 2 * count) << count | take_bits(source, count);
}

static inline uint64_t take_remainder(struct bit_source *source, unsigned which, unsigned shift) {
    static const int64_t known[] = {[REMAINDER_ONE] = 1, [REMAINDER_MINUS_ONE] = -1};
    if (which != REMAINDER_GIVEN)
        return (uint64_t)known[which];
    return take_bits(source, shift) - (UINT64_C(1) << shift >> 1);
}

static bool take_amounts(struct cursor data, unsigned shift, struct column_context *context,
                         uint64_t *restrict amounts) {
    const size_t rows = context->rows;
    const uint64_t *hashes = context->hashes;
    struct forecasts *forecasts = memset(&context->forecasts, 0, sizeof *forecasts);
    struct bit_source source = {data.at + rows, (size_t)(data.end - data.at) - rows, 0};
    uint64_t history = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t slot = forecast_slot(&history, hashes[row]);
        unsigned symbol = data.at[row];
        unsigned size_class = (symbol + forecast_class(forecasts, slot)) & WIDE_CLASS;
        uint64_t miss = unzigzag(take_code(&source, size_class)) << shift;
        miss += take_remainder(&source, symbol >> CLASS_BITS, shift);
        amounts[row] = forecast_round(forecasts->amounts[slot], shift) + miss;
        forecast_learn(forecasts, slot, amounts[row], size_class);
    }
    return (source.used_bits + 7) / 8 == source.size_bytes;
}

bool column_decode_forecast(const struct column *column, struct column_context *context,
                            uint64_t *values) {
    const size_t rows = context->rows;
    struct cursor data = column->data;
    uint64_t base, shift;
    if (!cursor_varint(&data, &base) || base >= BASE_END + FIELDS_LIMIT ||
        !cursor_varint(&data, &shift) || shift > UNIT_SHIFT_LIMIT ||
        (size_t)(data.end - data.at) < rows)
        return false;
    const uint64_t span_field = base >= BASE_END ? field_bit(base - BASE_END) : 0;
    if (span_field & ~column->uses || column->uses == span_field)
        return false;
    column_hash_keys(context, column->uses & ~span_field);
    if (!take_amounts(data, (unsigned)shift, context, values))
        return false;
    const uint64_t *spans = span_field ? context->numbers[base - BASE_END] : NULL;
    for (size_t row = 1; base != BASE_ZERO && row < rows; row++)
        values[row] += values[row - 1] + (spans ? spans[row - 1] : 0);
    return true;
}
