// Our own format, through the command. trace_mutator.c makes the inputs.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_commands(data, size);
    return 0;
}
