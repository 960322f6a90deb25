#include "trace/format/writer_forecast.h"

#include <endian.h>
#include <string.h>

enum { SAMPLED_ROWS = 64, LEAST_UNIT_SHIFT = 4, LEAST_BITS_SAVED = 2 };

struct bit_sink {
    uint8_t *at;
    uint64_t waiting;
    unsigned count; // below 8
};

// At most 32 bits.
static inline void put_bits(struct bit_sink *sink, uint64_t bits, unsigned count) {
    sink->waiting |= (bits & ((UINT64_C(1) << count) - 1)) << sink->count;
    sink->count += count;
    uint64_t word = htole64(sink->waiting);
    memcpy(sink->at, &word, sizeof word);
    sink->at += sink->count / 8;
    sink->waiting >>= sink->count / 8 * 8;
    sink->count %= 8;
}

// A GPU's clock ticks every 32 ns, say, and its times are off that by a nanosecond at most.
static unsigned unit_shift_of(const uint64_t *amounts, size_t rows) {
    unsigned best = 0, most_saved = LEAST_BITS_SAVED * SAMPLED_ROWS;
    for (unsigned shift = LEAST_UNIT_SHIFT; shift <= UNIT_SHIFT_LIMIT; shift++) {
        unsigned saved = 0;
        for (size_t i = 0; i < SAMPLED_ROWS; i++) {
            uint64_t amount = amounts[i * rows / SAMPLED_ROWS];
            saved += zigzag(amount - forecast_round(amount, shift)) <= 2 ? shift : 0;
        }
        if (saved > most_saved) {
            most_saved = saved;
            best = shift;
        }
    }
    return best;
}

// Returns the code's size class.
static inline unsigned put_code(struct bit_sink *sink, uint64_t code) {
    unsigned count = 62 - (unsigned)__builtin_clzll(code | 2);
    unsigned size_class = 2 * count + (unsigned)(code >> count);
    if (size_class < WIDE_CLASS) {
        put_bits(sink, code, count);
        return size_class;
    }
    put_bits(sink, code, 32);
    put_bits(sink, code >> 32, 32);
    return WIDE_CLASS;
}

static inline unsigned put_remainder(struct bit_sink *sink, uint64_t remainder, unsigned shift) {
    static const uint8_t known[] = {REMAINDER_MINUS_ONE, REMAINDER_NONE, REMAINDER_ONE};
    if (remainder + 1 < sizeof known)
        return known[remainder + 1];
    put_bits(sink, remainder + (UINT64_C(1) << shift >> 1), shift);
    return REMAINDER_GIVEN;
}

uint8_t *forecast_put(uint8_t *out, const struct forecast_column *column) {
    const size_t rows = column->rows;
    const uint64_t *amounts = column->amounts, *hashes = column->hashes;
    const unsigned shift = unit_shift_of(amounts, rows);
    struct forecasts *forecasts = memset(column->forecasts, 0, sizeof *forecasts);
    *out++ = column->base;
    *out++ = (uint8_t)shift;
    struct bit_sink sink = {.at = out + rows};
    uint64_t history = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t slot = forecast_slot(&history, hashes[row]);
        uint64_t amount = amounts[row], whole = forecast_round(amount, shift);
        int64_t miss = (int64_t)(whole - forecast_round(forecasts->amounts[slot], shift)) >> shift;
        unsigned size_class = put_code(&sink, zigzag((uint64_t)miss));
        unsigned remainder = put_remainder(&sink, amount - whole, shift);
        out[row] = (uint8_t)(remainder << CLASS_BITS |
                             ((size_class - forecast_class(forecasts, slot)) & WIDE_CLASS));
        forecast_learn(forecasts, slot, amount, size_class);
    }
    return sink.at + (sink.count > 0);
}
