// What the writer and the reader of the forecast codec share; docs/format.md specifies it.
// Private to trace/format. Pure functions; any thread.
#ifndef GPUSHIM_FORMAT_FORECAST_H
#define GPUSHIM_FORMAT_FORECAST_H

#include "trace/format/layout.h"

// What a value is counted from. BASE_END + n is the previous value plus that row's field n.
enum { BASE_ZERO, BASE_PREVIOUS, BASE_END };

// A row's symbol: its size class, less the expected one, in the low bits, and its remainder above
// them.
enum { CLASS_BITS = 6, WIDE_CLASS = (1 << CLASS_BITS) - 1 };
enum { REMAINDER_NONE, REMAINDER_ONE, REMAINDER_MINUS_ONE, REMAINDER_GIVEN };

enum { UNIT_SHIFT_LIMIT = 10 };

// By slot: the amount to expect, and 16 times the size class of the miss to expect.
struct forecasts {
    uint64_t amounts[KEY_SLOTS];
    uint16_t classes[KEY_SLOTS];
};

// Adds a row to the history, which holds 8 bits for the keys of each of the last eight.
static inline size_t forecast_slot(uint64_t *history, uint64_t hash) {
    *history = *history << 8 | hash >> 56;
    return key_slot(key_fold(0, *history));
}

static inline uint64_t forecast_round(uint64_t amount, unsigned shift) {
    return (amount + (UINT64_C(1) << shift >> 1)) >> shift << shift;
}

static inline unsigned forecast_class(const struct forecasts *forecasts, size_t slot) {
    return (forecasts->classes[slot] + 8U) / 16;
}

// Delays only ever add time, so an amount may fall fast but rises slowly. A slot's first miss is
// its whole amount, and later ones are smaller.
static inline void forecast_learn(struct forecasts *forecasts, size_t slot, uint64_t amount,
                                  unsigned size_class) {
    uint64_t was = forecasts->amounts[slot];
    int64_t move = (int64_t)(amount - was) >> 2, most = (int64_t)(zigzag(was) >> 4) + 2;
    forecasts->amounts[slot] = was ? was + (uint64_t)(move < most ? move : most) : amount;
    forecasts->classes[slot] =
        (uint16_t)(was ? forecasts->classes[slot] * 3U / 4 + 4 * size_class : 10 * size_class);
}

#endif
