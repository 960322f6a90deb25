// Arrays of counts that are mostly 0, as bytes, and the bins of a histogram of durations. Pure
// functions; any thread.
#ifndef GPUSHIM_COMMON_TALLY_H
#define GPUSHIM_COMMON_TALLY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// 32 bins to each doubling, so that the middle of a bin is within 1.6% of all that it holds.
enum { TALLY_BIN_BITS = 5, TALLY_BINS = (65 - TALLY_BIN_BITS) << TALLY_BIN_BITS };

// The most that one count can take, with its place.
enum { TALLY_ENTRY_BYTES = 12 };

static inline size_t tally_bin(uint64_t value) {
    size_t shift = 63 - (size_t)__builtin_clzll(value | 1U << TALLY_BIN_BITS) - TALLY_BIN_BITS;
    return (shift << TALLY_BIN_BITS) + (value >> shift);
}

uint64_t tally_bin_middle(size_t bin);

// `length` is at most TALLY_BINS, and `out` has room for that many entries. Returns the bytes used.
size_t tally_encode(const uint64_t *counts, size_t length, char *out);

// Fills all of `counts`. False unless the bytes are sound, fit `length`, and add up to `total`.
bool tally_decode(const char *bytes, size_t size_bytes, uint64_t total, uint64_t *counts,
                  size_t length);

#endif
