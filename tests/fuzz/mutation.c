#include "tests/fuzz/fuzz.h"

#include <string.h>

uint64_t fuzz_number(uint64_t old) {
    static const unsigned widths[] = {8, 16, 31, 32, 53, 62, 63};
    uint64_t nudge = fuzz_below(5) - 2, power = UINT64_C(1) << fuzz_below(64);
    uint64_t edge = UINT64_C(1) << widths[fuzz_below(COUNT_OF(widths))];
    uint64_t choices[] = {nudge,       fuzz_below(16), old + nudge, old + power,
                          old - power, edge + nudge,   0 - edge};
    return choices[fuzz_below(COUNT_OF(choices))];
}

size_t fuzz_replace(uint8_t *data, size_t size, size_t room, size_t from, size_t to,
                    const void *part, size_t part_size) {
    size_t new_size = size - (to - from) + part_size;
    if (new_size > room)
        return size;
    memmove(data + from + part_size, data + to, size - to);
    memcpy(data + from, part, part_size);
    return new_size;
}

// A run costs far more than a change, so each run gets several.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    srandom(seed);
    for (size_t left = (size_t)1 << fuzz_below(4); left; left--)
        size = fuzz_mutate(data, size, room);
    return size;
}
