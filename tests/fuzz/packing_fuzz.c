// gzip and zstd around any bytes. What comes out must not depend on how it is asked for.
#include "tests/fuzz/fuzz.h"
#include "trace/import/input/input.h"

#include <zlib.h>

enum { ENOUGH_BYTES = 1 << 20 };

struct outcome {
    size_t size;
    uLong checksum;
    bool cut, damaged;
};

static struct outcome unpack(const char *path, size_t step_bytes) {
    static char buffer[ENOUGH_BYTES];
    struct input *input = input_open(path);
    struct outcome outcome = {0};
    for (size_t got = 1; got && outcome.size < ENOUGH_BYTES; outcome.size += got) {
        got = input_read(input, buffer, step_bytes);
        outcome.checksum = adler32(outcome.checksum, (Bytef *)buffer, (uInt)got);
    }
    outcome.cut = input_is_cut(input);
    outcome.damaged = input_problem(input) != NULL;
    input_close(input);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(data, size);
    struct outcome at_once = unpack(path, ENOUGH_BYTES), in_steps = unpack(path, 1021);
    if (at_once.size < ENOUGH_BYTES && !at_once.damaged && !in_steps.damaged)
        EXPECT(at_once.size == in_steps.size && at_once.checksum == in_steps.checksum &&
               at_once.cut == in_steps.cut);
    return 0;
}
