// What the fuzz targets share: libFuzzer's entry points, the command as a function, and choices for
// mutators. One thread.
#ifndef GPUSHIM_TESTS_FUZZ_H
#define GPUSHIM_TESTS_FUZZ_H

#include "trace/model/heap.h"
#include "trace/model/number.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#define EXPECT(condition) ((condition) ? (void)0 : __builtin_trap())

// The path of a file with these bytes, which lasts until the next call.
const char *fuzz_file(const uint8_t *data, size_t size);

// Runs `gpushim report` on the bytes, and then one more command, which their checksum picks.
void fuzz_commands(const uint8_t *data, size_t size);

// One change that suits the target's format; mutation.c calls it. Returns the new size.
size_t fuzz_mutate(uint8_t *data, size_t size, size_t room);

static inline size_t fuzz_below(size_t limit) {
    return (size_t)random() % limit;
}

// A value to put in place of `old`: a near one, or one at the edge of some type.
uint64_t fuzz_number(uint64_t old);

// Puts `part` in place of the bytes [from, to), if there is room. Returns the new size.
size_t fuzz_replace(uint8_t *data, size_t size, size_t room, size_t from, size_t to,
                    const void *part, size_t part_size);

#endif
